"""The axes, colors and label formatting that every plot shares."""

import io
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from itertools import takewhile
from operator import eq
from textwrap import wrap
from typing import Any
from unicodedata import east_asian_width

from juntas._utils.html import render_element, render_figure
from juntas._utils.validation import import_extra

# The Okabe-Ito palette, which is distinguishable with color blindness.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#b8a800")
GRAY, LIGHT_GRAY, TEXT_COLOR = "#a0a6ad", "#e3e6ea", "#444a52"
FONT_SIZE = 9
_CHARACTER_WIDTH = 0.62  # as a fraction of the font size; slightly above the average


class TooManyCellsError(ValueError):
    """The subset has too many cells for a legible plot."""


def import_matplotlib(module: str = "") -> Any:
    return import_extra(f"matplotlib.{module}".rstrip("."), "plot", "plotting")


def estimate_width(labels: Iterable[str], font_size: float = FONT_SIZE) -> float:
    """Return the approximate width of the widest line, in inches."""
    lines = [line for label in labels for line in label.split("\n")]
    widths = (sum(1.7 if east_asian_width(c) in "WF" else 1 for c in line) for line in lines)
    return max(widths, default=0) * _CHARACTER_WIDTH * font_size / 72


def wrap_labels(labels: list[str], width: float, max_lines: int) -> list[str] | None:
    """Wrap at spaces to `width` inches. Return None if a label does not fit in `max_lines`."""
    length = max(1, int(width * 72 / (_CHARACTER_WIDTH * FONT_SIZE)))
    lines = [wrap(s, length, break_long_words=False, break_on_hyphens=False) for s in labels]
    wrapped = list(map("\n".join, lines))
    fits = max(map(len, lines), default=0) <= max_lines and estimate_width(wrapped) <= width
    return wrapped if fits else None


def truncate_labels(labels: list[str], max_length: int) -> list[str]:
    """Elide the middle of long labels. Where two would collide, keep the part that differs."""
    head, tail = max_length // 2, (max_length - 1) // 2
    collisions = defaultdict(set)
    for label in labels:
        elided = label if len(label) <= max_length else f"{label[:head]}…{label[-tail:]}"
        collisions[elided].add(label)
    truncated = {}
    for elided, group in collisions.items():
        for label in group:
            prefix_lengths = [
                sum(takewhile(bool, map(eq, label, other, strict=False)))
                for other in group - {label}
            ]
            start = max(prefix_lengths, default=0) - tail // 2
            distinct = f"{label[:head]}…{label[start : start + tail]}…"
            truncated[label] = distinct if prefix_lengths else elided
    return [truncated[label] for label in labels]


def _escape_unless(is_allowed: Callable[[str], bool], string: str) -> str:
    return "".join(c if is_allowed(c) else c.encode("unicode_escape").decode() for c in string)


@cache
def _load_charset(font_path: str) -> frozenset[int]:
    try:
        return frozenset(import_matplotlib("font_manager").get_font(font_path).get_charmap())
    except OSError, RuntimeError:  # the file was removed, or is a bitmap font
        return frozenset()


def _list_font_families() -> list[str]:
    fonts = import_matplotlib("font_manager").fontManager.ttflist
    regular = {font.name for font in fonts if (font.style, font.weight) == ("normal", 400)}
    # These families map letter code points to symbols or placeholders.
    usable = (name for name in regular if not name.startswith(("cm", "STIX", "Last Resort", ".")))
    return sorted(usable, key=lambda name: ("Sans" not in name, name))


class Canvas:
    """Wraps the caller's axes, or those of a new pyplot figure if `ax` is None."""

    def __init__(self, ax: Any = None) -> None:
        import_matplotlib()
        self.ax = ax
        self._fallback_fonts: list[str] = []

    def create_axes(self, width: float, height: float) -> Any:
        """Return the styled axes. `width` and `height`, in inches, apply only to a new figure."""
        if self.ax is None:
            figure = self._create_figure(figsize=(width, height), layout="constrained")
            self.ax = figure.add_subplot()
        self.ax.spines[["top", "right"]].set_visible(False)
        self.ax.spines[["left", "bottom"]].set_color(GRAY)
        self.ax.tick_params(color=GRAY, labelsize=FONT_SIZE)
        self.ax.set_axisbelow(True)
        for axis in self.ax.xaxis, self.ax.yaxis:
            axis.label.set_size(FONT_SIZE)
        return self.ax

    def _create_figure(self, **options: Any) -> Any:
        return import_matplotlib("pyplot").figure(**options)

    def _has_glyph(self, character: str) -> bool:
        """Search the default font, then the installed ones, and record the fallback that has it."""
        from matplotlib.font_manager import FontProperties, findfont

        if character.isascii() or ord(character) in _load_charset(findfont(FontProperties())):
            return True
        for family in [*self._fallback_fonts, *_list_font_families()]:
            if ord(character) in _load_charset(findfont(FontProperties(family=[family]))):
                self._fallback_fonts = list(dict.fromkeys([*self._fallback_fonts, family]))
                return True
        return False

    def format_labels(self, values: Iterable[object], max_length: int = 30) -> list[str]:
        """Truncate each value, and escape the characters that are unprintable or in no font."""
        labels = [_escape_unless(str.isprintable, str(value)) or "''" for value in values]
        return [_escape_unless(self._has_glyph, s) for s in truncate_labels(labels, max_length)]

    def add_legend(self, handles: Iterable[Any], labels: Iterable[str], **options: Any) -> None:
        """Add a legend, by default above the axes. Each handle is an artist or a color."""
        patch = import_matplotlib("patches").Patch
        handles = [patch(facecolor=h) if isinstance(h, str) else h for h in handles]
        layout = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": 3, "borderaxespad": 0.2}
        style = {"frameon": False, "fontsize": FONT_SIZE, "handlelength": 1.3, "columnspacing": 1.2}
        # Set the labels afterwards, since matplotlib drops those that start with an underscore.
        legend = self.ax.legend(handles, ["-"] * len(handles), **(layout | style | options))
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)

    def finalize(self) -> Any:
        """Disable TeX parsing of user text, apply the fallback fonts, and return the axes."""
        for text in self.ax.findobj(import_matplotlib("text").Text):
            if not text.get_text().startswith(r"$\mathdefault"):
                text.set(parse_math=False, usetex=False)
            if self._fallback_fonts:
                text.set_fontfamily([*text.get_fontfamily(), *self._fallback_fonts])
        return self.ax


class _SvgCanvas(Canvas):
    """Needs no pyplot backend. Text stays text in the SVG, so the browser selects the fonts."""

    def _create_figure(self, **options: Any) -> Any:
        return import_matplotlib("figure").Figure(**options)

    def _has_glyph(self, character: str) -> bool:
        return True


def render_plot(caption: str, draw: Callable[..., Any], *arguments: Any) -> str:
    """Return `draw(canvas, *arguments)` as an HTML figure, ignoring the user's rcParams."""
    output, settings = io.BytesIO(), {"svg.fonttype": "none", "svg.hashsalt": "juntas"}
    with import_matplotlib("style").context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
        try:
            figure = draw(_SvgCanvas(), *arguments).figure
        except TooManyCellsError as error:
            return render_element("p", f"There is no plot: {error}.")
        figure.savefig(output, format="svg", metadata={"Date": None})
    return render_figure(output.getvalue(), caption)
