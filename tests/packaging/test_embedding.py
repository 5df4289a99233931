"""The example tool and the C++ guide, built with no Python as another project would build them."""

import json
import os
import re
import signal
import subprocess
import tempfile
from importlib.metadata import distribution

import numpy as np
import pandas as pd
import pytest
from commands import ROOT, run_command

import juntas

EXAMPLE = ROOT / "examples" / "cpp"
GUIDE = (ROOT / "docs" / "cpp.md").read_text("utf-8")
PROGRAMS = re.findall(r"```cpp\n(.*?)```\n\n```text\n(.*?)```", GUIDE, re.DOTALL)
# Use the cmeel-eigen wheel in place of a system Eigen.
WITH_EIGEN = f"-DCMAKE_PREFIX_PATH={distribution('cmeel-eigen').locate_file('cmeel.prefix')}"
# The Makefile's setting, so that ccache can reuse what it built.
WERROR = f"-DJUNTAS_WERROR={os.environ.get('WERROR', 'OFF')}"


def build_project(source, directory, *options):
    without_python = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("Python", "Python3")]
    options = *options, *without_python, WERROR, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"
    run_command("cmake", "-S", source, "-B", directory, "-G", "Ninja", *options)
    run_command("cmake", "--build", directory)
    return directory


def get_compile_flags(directory, source):
    """Return the flags that compiled `source`, excluding paths and the language standard."""
    commands = json.loads((directory / "compile_commands.json").read_text())
    command = next(entry["command"] for entry in commands if entry["file"].endswith(source))
    return set(re.findall(r"(?<= )-(?!I|isystem|std=|[oc] )\S+", command))


@pytest.fixture(scope="module")
def installed_options(tmp_path_factory):
    """CMake options that find a relocated installation whose build directory is deleted."""
    directory = tmp_path_factory.mktemp("installed")
    # Next to the Makefile's trees, the relative paths are the same, so ccache has the core already.
    (ROOT / "build").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as tree:
        build_project(ROOT, tree, WITH_EIGEN, "-DJUNTAS_BUILD_TESTS=OFF")
        run_command("cmake", "--install", tree, "--prefix", directory / "first")
    prefix = (directory / "first").rename(directory / "moved")
    return f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_DISABLE_FIND_PACKAGE_Eigen3=ON"


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    return build_project(
        EXAMPLE, tmp_path_factory.mktemp("tool"), WITH_EIGEN, f"-DJUNTAS_CHECKOUT={ROOT}"
    )


@pytest.fixture(scope="module")
def linked(tmp_path_factory, installed_options):
    return build_project(EXAMPLE, tmp_path_factory.mktemp("tool"), *installed_options)


@pytest.fixture(params=["linked", "embedded"], ids=["find_package", "add_subdirectory"])
def tool(request):
    return request.getfixturevalue(request.param) / "best_columns"


def write_table(path, rows, columns):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(rng.integers(2, 5, columns), size=(rows, columns))).add_prefix(
        "c"
    )
    y = np.where(rng.random(rows) < 0.2, rng.integers(3, size=rows), (X.c3 + X.c17 + X.c40) % 3)
    X.assign(label=y).to_csv(path, index=False)
    return X, y


@pytest.mark.parametrize("criterion", ["aic", "balanced_error", "chi2", "error", "mutual_info"])
@pytest.mark.parametrize("k", [1, 2, 3])
def test_the_tool_matches_python(tool, tmp_path, k, criterion):
    X, y = write_table(tmp_path / "table.csv", 700, 50)
    expected = juntas.search(X, y, k=k, criterion=criterion)
    lines = run_command(tool, tmp_path / "table.csv", k, criterion).splitlines()[1:]
    rows = [line.split("\t") for line in lines]
    assert [tuple(row[3:]) for row in rows] == expected.names
    assert [float(row[0]) for row in rows] == expected.scores.tolist()
    assert [int(row[1]) for row in rows] == expected.errors.tolist()
    assert [row[2] == "yes" for row in rows] == expected.beats_chance.tolist()


def test_the_tool_can_be_cancelled(tool, tmp_path):
    write_table(tmp_path / "table.csv", 300, 1000)
    with subprocess.Popen([tool, tmp_path / "table.csv", "6"], stderr=subprocess.PIPE) as process:
        try:
            assert process.stderr.read(3) == b"0%\r"
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=60) == 130
        finally:
            process.kill()


def test_the_tool_reports_library_errors(tool, tmp_path):
    write_table(tmp_path / "table.csv", 20, 50)
    process = subprocess.run([tool, tmp_path / "table.csv", "51"], capture_output=True, text=True)
    assert (process.returncode, process.stdout) == (2, "")
    assert "k=51" in process.stderr


def test_no_compile_flag_propagates_to_the_tool(tool):
    assert get_compile_flags(tool.parent, "best_columns.cpp") == set()


def test_embedded_build_is_optimized_and_keeps_the_build_type(embedded):
    assert {"-O3", "-DNDEBUG"} <= get_compile_flags(embedded, "unity_data_0_cxx.cxx")
    assert "CMAKE_BUILD_TYPE:STRING=\n" in (embedded / "CMakeCache.txt").read_text()


def test_embedded_build_has_no_tests_or_install_rules(embedded, tmp_path):
    assert "cpp/tests" not in (embedded / "compile_commands.json").read_text()
    run_command("cmake", "--install", embedded, "--prefix", tmp_path)
    assert not any(tmp_path.iterdir())


def test_the_library_has_no_print_or_eigen_symbols(embedded):
    symbols = run_command("nm", "-C", embedded / "juntas/cpp/src/libjuntas.a")
    assert "juntas::search(" in symbols
    assert not re.findall(r" U (?:std::c(?:out|err|log)|\w*printf\w*|f?puts|exit)\n", symbols)
    assert not re.findall(r"\bEigen::.*", symbols)


def test_each_header_is_self_contained():
    headers = sorted(ROOT.glob("cpp/include/juntas/*.hpp"))
    strict = ["-std=c++17", "-Wall", "-Wextra", "-Wconversion", "-Wno-sign-conversion", "-Werror"]
    for header in headers:
        source = f"#include <juntas/{header.name}>"
        run_command(
            "c++", *strict, f"-I{header.parents[1]}", "-fsyntax-only", "-xc++", "-", input=source
        )


def test_guide_programs_print_the_documented_output(installed_options, tmp_path):
    assert len(PROGRAMS) == GUIDE.count("```cpp") > 0
    (tmp_path / "CMakeLists.txt").write_text(re.search(r"```cmake\n(.*?)```", GUIDE, re.DOTALL)[1])
    for program, output in PROGRAMS:
        (tmp_path / "main.cpp").write_text(program)
        directory = build_project(tmp_path, tmp_path / "build", *installed_options)
        assert run_command(directory / "my_tool") == output
