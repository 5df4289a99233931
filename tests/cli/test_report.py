"""Reports and notebook views are complete, escape user text, and read few columns."""

import os
import subprocess
import sys
from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import juntas
from juntas._data.table import Table

pytest.importorskip("matplotlib")

rng = np.random.default_rng(0)
NAMES = ["<script>a</script>", 'b" onload="x', "基因 $c$", "d\x01&amp;", "e"]
X = pd.DataFrame(rng.integers(2, size=(300, 5)), columns=NAMES)
y = np.array(["<i>", "_", "</pre>"])[X.iloc[:, 0] + X.iloc[:, 2]]
y_numeric = X.iloc[:, 0] * X.iloc[:, 2] + rng.normal(size=300) / 4


class Page(HTMLParser):
    """Parses a report, and fails on any tag or attribute that juntas does not emit."""

    TAGS = (
        "html head meta style title body h1 h2 p ul li div table thead tbody tr th td "
        "figure img figcaption details summary footer"
    )

    def __init__(self, html):
        super().__init__()
        self.text, self.plots = "", []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        assert tag in self.TAGS.split()
        assert not [name for name, _ in attributes if name.startswith(("on", "href"))]
        if tag == "img":
            start, data = dict(attributes)["src"].split(",")
            assert start == "data:image/svg+xml;base64"
            self.plots.append("".join(ElementTree.fromstring(b64decode(data)).itertext()))

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def report(tmp_path):
    def write_report(subject, X=None, y=None, **options):
        juntas.report(subject, X, y, tmp_path / "report.html", **options)
        return Page((tmp_path / "report.html").read_text("utf-8"))

    return write_report


@pytest.mark.parametrize(("k", "plots"), [(1, 3), (2, 4), (4, 4)])
@pytest.mark.parametrize("target", [y, y_numeric], ids=["classes", "numeric"])
def test_search_report(k, plots, target, report):
    result = juntas.search(X, target, k=k)
    page = report(result, X, target, title="<b>Title", notes=["<a href=x>\udc80"])
    estimator = juntas.JuntaRegressor if target is y_numeric else juntas.JuntaClassifier
    rules = estimator(k, result.criterion).fit(X, target).rules()
    for text in ["<b>Title", "<a href=x>", result.verdict, *rules, *NAMES[:3]]:
        assert text in page.text
    assert len(page.plots) == plots
    assert NAMES[2] in page.plots[0]
    # A certificate from a refit on the best subset would understate the error.
    assert "true error" not in page.text


@pytest.mark.parametrize("noise", [rng.random(300), rng.random(300) < 0.3])
def test_report_without_a_significant_subset(noise, report):
    page = report(juntas.search(X, noise, k="auto"), X, noise)
    assert "No subset" in page.text
    assert "always" in page.text
    assert "may be noise" in report(juntas.search(X, noise, k=1, top=1), X, noise).text


def test_estimators_and_spectra(report):
    model = juntas.JuntaClassifier().fit(X, y)
    assert str(model.certificate()) in report(model).text
    assert model.rules()[0] in report(juntas.JuntaSelector().fit(X, y), X, y).text
    assert model.rules()[0] in report(juntas.FourierClassifier().fit(X, y)).text
    page = report(juntas.LowDegreeRegressor().fit(X, y_numeric).spectrum())
    assert f"{NAMES[0]}:{NAMES[2]}" in page.text
    assert len(page.plots) == 2
    assert len(report(juntas.LowDegreeClassifier(degree=0).fit(X, y)).plots) == 1


def test_too_many_cells_are_replaced_by_a_note(report):
    wide = rng.integers(30, size=(4000, 3))
    page = report(juntas.JuntaClassifier(k=3).fit(wide, wide[:, 0] % 2))
    assert "too large to draw" in page.text
    assert "too many rules" in page.text


def test_only_the_best_subset_is_read(report):
    read = []

    class RecordingTable(Table):
        def get_column(self, position):
            read.append(position)
            return super().get_column(position)

        iter_blocks = None

    report(juntas.search(X.to_numpy(), y, k=2), RecordingTable(X.to_numpy()), y)
    assert read == [0, 2]


def test_a_report_needs_no_backend_and_nothing_else_loads_matplotlib(tmp_path):
    script = (
        "import sys, juntas; X, y = [[0], [1]] * 9, [0, 1] * 9; result = juntas.search(X, y, k=1);"
        "result._repr_html_(); assert 'sklearn' not in sys.modules;"
        "juntas.plot, juntas.report; assert 'matplotlib' not in sys.modules;"
        "juntas.report(result, X, y, sys.argv[1]); assert 'matplotlib.pyplot' not in sys.modules"
    )
    command = [sys.executable, "-c", script, tmp_path / "report.html"]
    subprocess.run(command, check=True, env=os.environ | {"MPLBACKEND": "tkagg"})


def test_without_matplotlib_the_install_command_is_given(monkeypatch, tmp_path):
    for name in [name for name in sys.modules if name.split(".")[0] == "matplotlib"]:
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"pip install .*\[plot\]"):
        juntas.report(juntas.search(X, y, k=1), X, y, tmp_path / "report.html")
    assert list(tmp_path.iterdir()) == []


def test_notebook_views():
    result, model = juntas.search(X, y, k=2), juntas.JuntaClassifier().fit(X, y)
    for text in [result.verdict, *NAMES[:3], f"{result.scores[0]:.2f}"]:
        assert text in Page(result._repr_html_()).text
    assert NAMES[0] in Page(juntas.LowDegreeClassifier().fit(X, y).spectrum()._repr_html_()).text
    assert str(model.certificate()) in Page(model.certificate()._repr_html_()).text
