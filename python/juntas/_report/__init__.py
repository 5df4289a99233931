"""The report: one self-contained HTML page about a result or a model."""

from collections.abc import Iterable, Iterator
from typing import Any

from juntas._data.level_labels import format_label
from juntas._interactions.result import InteractionResult
from juntas._io.versioned_json import write_atomically
from juntas._models.junta.estimators import JuntaClassifier
from juntas._models.polynomial.spectrum import (
    Spectrum,
    render_degrees,
    render_fractions,
    render_terms,
)
from juntas._models.sum.estimators import JuntaSum
from juntas._report.interactions import render_interactions
from juntas._report.sums import render_sum
from juntas._search.result import SearchResult
from juntas._utils import FilePath
from juntas._utils.formatting import format_name
from juntas._utils.html import TableColumn, render_element, render_list, render_table
from juntas.plot import _inputs
from juntas.plot._canvas import render_plot
from juntas.plot._cells import draw_cells
from juntas.plot._inputs import Predictor
from juntas.plot._search import (
    draw_ablation,
    draw_result_network,
    draw_scores,
    draw_spectrum_network,
)
from juntas.plot._spectrum import draw_link, draw_spectrum

_MAX_ROWS, _MAX_PLOTTED, _MAX_EXPANDED_RULES = 100, 15, 40
_MAX_CELLS_FOR_RULES = 2000  # with more, rule extraction is slow and its output unreadable
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1d2127; background: #fff;
  max-width: 60rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.6rem; line-height: 1.25 }
h2 { font-size: 1.15rem; margin: 2.2rem 0 .6rem; border-bottom: 1px solid #e3e6ea }
.verdict { font-size: 1.1rem; padding: .7rem 1rem; background: #f2f4f6;
  border-left: 5px solid #a0a6ad }
.found { background: #e9f3f9; border-color: #0072b2 }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums;
  margin-bottom: .8rem }
th, td { padding: .25rem .6rem; border-bottom: 1px solid #e3e6ea; vertical-align: top }
th { border-color: #a0a6ad; vertical-align: bottom }
figure { margin: 1.5rem 0; break-inside: avoid }
img { max-width: 100% }
figcaption, summary, footer { color: #565d66; font-size: .9rem }
.rules ul { list-style: none; background: #f2f4f6; padding: .7rem 1rem .7rem 3rem;
  font: .9rem/1.6 ui-monospace, monospace; text-indent: -2rem }
footer { margin-top: 2.5rem }
"""
_HEAD = f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>{_STYLE}</style>"""


def report(
    subject: Any,
    X: Any,
    y: Any,
    path: FilePath,
    title: str = "juntas report",
    notes: Iterable[str] = (),
    **options: Any,
) -> None:
    """Write one HTML page that needs no other file, and runs no script. It needs matplotlib.

    Parameters
    ----------
    subject : SearchResult, InteractionResult, Spectrum or fitted estimator
    X, y
        The data that was searched. Only the best subset's columns are read. Both
        may be None unless the subject is a SearchResult or a JuntaSelector.
    path : str or path
    title : str
    notes : list of str
        Shown before the notes of the result.
    sample_weight, frequencies, class_weight : optional
        As passed to the search. ValueError is raised if the cells do not reproduce its score.
    groups, offset : optional
        As passed to the `fit` of a sum. With `X` and `y`, a sum is refitted for cross-validation.
    """
    notes = [notes] if isinstance(notes, str) else list(notes)
    if isinstance(subject, InteractionResult):
        sections = render_interactions(subject, notes)
    elif isinstance(subject, JuntaSum):
        sections = render_sum(subject, X, y, notes, **options)
    elif _inputs.is_polynomial(subject):
        sections = _render_spectrum(_inputs.get_spectrum(subject), notes)
    else:
        model = _inputs.get_predictor(subject, X, y, options)
        result = _inputs.get_search_result(subject)
        # A refit on the best subset has no valid certificate, since it ignores the selection.
        sections = _render_search(result, model, notes, is_refit=model.result_ is not result)
    start = [_HEAD, render_element("title", title), "</head><body>", render_element("h1", title)]
    end = "<footer>Made by juntas.</footer>\n</body></html>\n"
    write_atomically(path, "\n".join([*start, *sections, end]))


def _render_search(
    result: SearchResult, model: Predictor, notes: list[str], is_refit: bool
) -> Iterator[str]:
    is_significant = result.k > 0 and result.beats_chance[0]
    yield render_element(
        "p", result.verdict, class_="verdict found" if is_significant else "verdict"
    )
    yield render_element("p", " ".join(result._format_summary()))
    if not is_refit and isinstance(model, JuntaClassifier) and model._record:
        yield render_element("p", model.certificate())
    yield render_list([*notes, *result.notes])

    if result.k:
        yield render_element("h2", "The best subsets" if len(result) > 1 else "The best subset")
        yield result._build_display_table(_MAX_ROWS, is_html=True).to_html(_MAX_ROWS)
        caption = "Subsets to the right of the dashed line beat chance, given how many were tried."
        yield render_plot(caption, draw_scores, result, _MAX_PLOTTED)
    if result.k > 1 and len(result) > 1:
        caption = "Which columns appear together. A strong column alone can draw many lines."
        yield render_plot(caption, draw_result_network, result, _MAX_PLOTTED)

    names = ", ".join(map(format_name, result.names[0]))
    yield render_element("h2", f"The cells of {names}" if names else "All the rows")
    if result.k and not is_significant:
        yield render_element("p", "This subset does not beat chance, so what follows may be noise.")
    if (omitted := result.n_rows - int(result.rows_used[0])) > 0:
        yield render_element("p", f"Rows omitted for missing values in these columns: {omitted:,}.")
    caption = "Each box is one combination of values. An empty box has no rows."
    yield render_plot(caption if result.k else "No column is used.", draw_cells, model)
    summary = render_element("summary", "The cells as a table")
    yield f"<details>{summary}{_render_cell_table(model)}</details>"

    yield render_element("h2", "Rules")
    yield _render_rules(model)
    if result.k:
        yield render_element("h2", "Error against k")
        caption = (
            "From right to left, the column that adds least is dropped. These errors are on the "
            "training rows, so no column can raise them, and new rows may fare worse."
        )
        yield render_plot(caption, draw_ablation, model)


def _render_cell_table(model: Predictor) -> str:
    cells = model.table_
    shown = cells.iloc[:_MAX_ROWS]
    columns = [
        TableColumn(name, [*map(format_label, shown.index.get_level_values(index))], "left")
        for index, name in enumerate(model.result_.names[0])
    ]
    for index, header in enumerate(map(format_label, shown.columns)):
        values = shown.iloc[:, index]
        is_label = isinstance(model, JuntaClassifier) and index == shown.shape[1] - 1
        is_rounded = values.dtype.kind == "f" and not is_label
        strings = [f"{value:.6g}" if is_rounded else format_label(value) for value in values]
        columns.append(TableColumn(header, strings))
    return render_table(columns, len(cells))


def _render_rules(model: Predictor) -> str:
    if (cells := len(model._table.cells)) > _MAX_CELLS_FOR_RULES:
        return render_element("p", f"With {cells:,} cells, there are too many rules to list.")
    rules = model.rules()
    listing = f'<div class="rules">{render_list(rules)}</div>'
    if len(rules) <= _MAX_EXPANDED_RULES:
        return listing
    return f"<details>{render_element('summary', f'{len(rules):,} rules')}{listing}</details>"


def _render_spectrum(spectrum: Spectrum, notes: list[str]) -> Iterator[str]:
    fractions = spectrum.variance
    verdict = f"Terms up to degree {len(fractions)} can explain {fractions.sum():.1%} of the "
    verdict += "variance in the training rows"
    if len(fractions) > 1:
        linear, products = fractions.iloc[0], fractions.iloc[1:].sum()
        verdict += f": {linear:.1%} by single columns, and {products:.1%} by products"
    yield render_element("p", f"{verdict}.", class_="verdict")
    yield "<p>These fractions include fitted noise, especially with many terms or few rows.</p>"
    yield render_list(list(dict.fromkeys([*notes, *spectrum.notes])))
    if spectrum.points is not None:
        yield render_element("h2", "The link")
        caption = "The measurements against the polynomial's values, with the fitted sigmoid."
        yield render_plot(caption, draw_link, spectrum.points, spectrum.limits)

    yield render_element("h2", "The largest terms")
    yield render_plot("The coefficients of the fitted polynomial.", draw_spectrum, spectrum, 20)
    listing = render_terms(spectrum.terms, _MAX_ROWS)
    yield f"<details>{render_element('summary', 'The terms as a table')}{listing}</details>"
    if any(len(set(columns)) > 1 for columns in spectrum.terms["columns"]):
        yield render_element("h2", "Interactions")
        caption = "Which columns the largest products multiply."
        yield render_plot(caption, draw_spectrum_network, spectrum, _MAX_PLOTTED)

    yield render_element("h2", "Variance by degree")
    yield render_element("p", "What each degree adds to a least-squares fit of the lower ones.")
    yield render_degrees(fractions, spectrum.held_out_r2)
    yield render_element("h2", "Influence")
    yield "<p>How much the fit varies with each column, as a fraction of the variance.</p>"
    yield render_fractions(spectrum.influence, _MAX_PLOTTED)
