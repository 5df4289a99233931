"""Plots of a polynomial: its largest terms, and its link function."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from juntas._models.polynomial.spectrum import Spectrum
from juntas.plot._canvas import (
    COLORS,
    GRAY,
    LIGHT_GRAY,
    TEXT_COLOR,
    Canvas,
    estimate_width,
    import_matplotlib,
)

_MAX_LABEL_LENGTH, _MAX_CAPTION_DEGREES = 64, 6


def select_coefficients(terms: pd.DataFrame) -> pd.DataFrame:
    """Return the coefficient column, or one for each of three or more classes."""
    return terms[[header for header in terms.columns if header.startswith("coefficient")]]


def _get_color(index: int) -> str:
    return COLORS[index] if index < len(COLORS) else GRAY


def draw_spectrum(canvas: Canvas, spectrum: Spectrum, top: int) -> Any:
    # Omit the constant, which reflects the target's offset and would dominate the axis.
    effects = spectrum.terms[spectrum.terms["degree"] > 0]
    terms = effects[select_coefficients(effects).notna().all(axis=1)][:top]
    table, rows = select_coefficients(terms), np.arange(len(terms))
    labels = canvas.format_labels(terms["term"], _MAX_LABEL_LENGTH)
    ax = canvas.create_axes(5.6 + estimate_width(labels), 1.3 + 0.25 * max(3, len(terms)))
    ax.axvline(0, color=TEXT_COLOR, linewidth=0.8)
    ax.set_yticks(rows, labels)
    ax.set_ylim(max(1, len(terms)) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="x" if table.shape[1] == 1 else "y", color=LIGHT_GRAY)
    caption = "coefficient" if spectrum.link == "identity" else "latent coefficient"
    caption += f": the largest {len(terms):,} of {len(effects):,} terms besides the constant"

    variance = spectrum.variance
    if table.shape[1] == 1:
        ax.barh(rows, table.iloc[:, 0], 0.7, color=[_get_color(d - 1) for d in terms["degree"]])
        if "std_error" in terms:
            errors = terms["std_error"].replace(np.inf, np.nan)
            ax.errorbar(table.iloc[:, 0], rows, xerr=2 * errors, fmt="none", c=TEXT_COLOR, lw=0.8)
            caption += "\nlines: two standard errors"
        if entries := [f"degree {d}: {r2:.1%} of the variance" for d, r2 in variance.items()]:
            canvas.add_legend(map(_get_color, variance.index - 1), entries, ncols=2)
    else:
        handles = [
            ax.scatter(column, rows, 28, _get_color(i), marker="os^Dv"[i % 5], alpha=0.85)
            for i, column in enumerate(table.to_numpy().T)
        ][: len(COLORS)]
        classes = [header.removeprefix("coefficient[")[:-1] for header in table.columns]
        canvas.add_legend(handles, canvas.format_labels(classes[: len(handles)], 20))
        pairs = variance[:_MAX_CAPTION_DEGREES].items()
        caption += "\nvariance by degree: " + ", ".join(f"{d}: {r2:.1%}" for d, r2 in pairs)
    ax.set_xlabel(caption)
    return canvas.finalize()


def draw_link(canvas: Canvas, points: pd.DataFrame, limits: tuple[float, float] | None) -> Any:
    ax = canvas.create_axes(5.6, 4)
    colors = import_matplotlib("colors")
    colormap = colors.LinearSegmentedColormap.from_list("rows", ["#a9cde3", "#00304b"])
    counts = np.log(points["rows"])
    ax.scatter(points["latent"], points["measured"], 9, counts, cmap=colormap, linewidths=0)
    latent = np.linspace(points["latent"].min(), points["latent"].max(), 200)
    measured, label = latent, "identity"
    if limits is not None:
        measured = limits[0] + (limits[1] - limits[0]) * expit(latent)
        label = f"sigmoid from {limits[0]:.3g} to {limits[1]:.3g}"
    (curve,) = ax.plot(latent, measured, color=COLORS[1])
    canvas.add_legend([curve], [label])
    ax.grid(color=LIGHT_GRAY)
    ax.set_xlabel("latent value (darker points represent more rows)")
    ax.set_ylabel("measured")
    return canvas.finalize()
