"""Each way to install the last commit, into a new environment outside the checkout."""

import json
import sys
import zipfile

import pytest
from commands import ROOT, run_command

SMOKE_TEST = """
import sys, numpy as np, juntas
assert juntas.__file__.startswith(sys.prefix)
X = np.random.default_rng(0).integers(2, size=(300, 40))
y = X[:, 4] ^ X[:, 9] ^ X[:, 20]
assert juntas.search(X, y, k=3).subsets[0] == (4, 9, 20)
assert juntas.JuntaClassifier().fit(X, y).score(X, y) == 1
assert juntas.LowDegreeRegressor(2).fit(X[:, :10], X[:, 4] ^ X[:, 9]).predict(X[:, :10]).std() > 0.4
assert juntas.interactions(X, y, k=3).subsets[0] == (4, 9, 20)
assert juntas.JuntaSumClassifier().fit(X, X[:, 4] ^ X[:, 9]).score(X, X[:, 4] ^ X[:, 9]) == 1
header = ",".join([f"x{i}" for i in range(40)] + ["label"])
np.savetxt("table.csv", np.c_[X, y], "%d", ",", header=header, comments="")
"""


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sources")
    run_command("git", "clone", ROOT, directory / "clone")
    run_command(
        "uv", "build", "--python", sys.executable, "--out-dir", directory, directory / "clone"
    )
    (wheel,), (sdist,) = directory.glob("*.whl"), directory.glob("*.tar.gz")
    return {"wheel": wheel, "sdist": sdist, "git": f"git+{(directory / 'clone').as_uri()}"}


def test_the_wheel_contains_only_the_typed_package(sources):
    with zipfile.ZipFile(sources["wheel"]) as wheel:
        names = wheel.namelist()
    assert {"juntas/py.typed", "juntas/_core.pyi"} <= set(names)
    assert all(name.startswith(("juntas/", "juntas-")) for name in names)
    assert any(name.endswith("licenses/NOTICE") for name in names)


@pytest.mark.parametrize("installer", ["pip", "uv"])
@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_installation_passes_the_smoke_test(sources, tmp_path, source, installer):
    venv = tmp_path / "venv"
    python = venv / "bin" / "python"
    if installer == "pip":
        run_command(sys.executable, "-m", "venv", venv)
        run_command(python, "-m", "pip", "install", "--no-compile", sources[source], cwd=tmp_path)
    else:
        run_command("uv", "venv", "--python", sys.executable, venv)
        run_command("uv", "pip", "install", "--python", python, sources[source], cwd=tmp_path)

    run_command(python, "-c", SMOKE_TEST, cwd=tmp_path)
    for command in "search", "interactions":
        arguments = [command, "table.csv", "--target", "label", "-k", 3, "--format", "json"]
        actual = json.loads(run_command(venv / "bin" / "juntas", *arguments, cwd=tmp_path))
        assert actual["results"][0]["columns"] == ["x4", "x9", "x20"]
