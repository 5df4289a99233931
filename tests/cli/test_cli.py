import csv
import gzip
import json
import re
import shlex
import subprocess
import sys

import pytest

import juntas
from juntas import cli as commands
from juntas._search.options import CRITERIA

XOR = "a,=b,noise,y\n0,0,0,no\n0,1,0,yes\n1,0,0,yes\n1,1,1,no\n1,1,0,\n"


@pytest.fixture
def xor(tmp_path):
    (path := tmp_path / "xor.csv").write_text(XOR)
    return path


def test_table_goes_to_stdout_and_notes_to_stderr(cli, xor):
    code, out, err = cli("search", xor, "--target", "Y", "-k", 2, "--criterion", "error")
    assert code == 0
    assert "   1  0.0000       0            no         no         no  a, =b" in out
    assert err == "Left out 1 of 5 rows for having no label, first on line 6.\n"


def test_json_output(cli_json, xor):
    actual = cli_json(xor, "--target", "y", "-k", 2, "--criterion", "error", "--top", 1)
    assert (actual["rows"], actual["optimal"]) == (4, True)
    (best,) = actual["results"]
    assert (best["columns"], best["score"], best["errors"]) == (["a", "=b"], 0, 0)


def test_csv_escapes_formulas_in_names(cli, xor):
    _, out, _ = cli("search", xor, "--target", "y", "-k", 2, "--criterion=error", "--format=csv")
    assert [row[:5] for row in csv.reader(out.splitlines())][:2] == [
        ["rank", "column_1", "column_2", "score", "errors"],
        ["1", "a", "'=b", "0.0", "0"],
    ]


def test_numeric_target_with_a_chosen_k_or_p_values(cli_json, tmp_path):
    rows = (f"{i % 2},{i // 2 % 2},{i % 5},{(i + i // 2) % 2 + i % 7 / 50}" for i in range(100))
    (path := tmp_path / "size.csv").write_text("\n".join(["a,b,c,size", *rows]))
    actual = cli_json(path, "--target", "size", "-k", "auto")
    assert (actual["target_type"], actual["k"], actual["max_k"]) == ("numeric", 2, 3)
    actual = cli_json(path, "--target", "size", "-k", 2, "--permutations", 19, "--rank-by", "gain")
    assert (actual["results"][0]["columns"], actual["results"][0]["p_value"]) == (["a", "b"], 0.05)


def test_drop_and_include(cli_json, xor):
    actual = cli_json(xor, "--target", "y", "-k", 2, "--drop", "A")
    assert [best["columns"] for best in actual["results"]] == [["=b", "noise"]]
    actual = cli_json(xor, "--target", "y", "-k", 2, "--include", "NOISE")
    assert [best["columns"] for best in actual["results"]] == [["a", "noise"], ["=b", "noise"]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--target", "why"], "'why'"),
        (["--target", "y", "-k", 4], "k=4"),
        (["--target", "y", "-k", "two"], "'two'"),
        (["--target", "y", "--criterion", "gini"], "'gini'"),
        (["--target", "y", "--drop", "nose"], "did you mean 'noise'"),
        (["--target", "y", "--threads", 0], "--threads"),
        ([], "--target"),
    ],
)
def test_bad_input_exits_2_with_one_line(cli, xor, arguments, message):
    code, out, err = cli("search", xor, *arguments)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_missing_file_is_an_error(cli, tmp_path):
    code, _, err = cli("search", tmp_path / "absent.csv", "--target", "y")
    assert code == 2
    assert "absent.csv" in err


@pytest.mark.parametrize("criterion", CRITERIA)
def test_every_criterion_is_a_choice(cli, criterion):
    assert cli("search", "--criterion", criterion, "--help")[0] == 0


def test_info(cli, kernel):
    code, out, _ = cli("info")
    assert code == 0
    assert f"juntas {juntas.__version__}\nkernel: {kernel}\n" in out


def test_reads_standard_input_in_a_new_process():
    command = [sys.executable, "-m", "juntas", "search", "-", "--target=y", "-k2", "--format=json"]
    data = gzip.compress(XOR.encode())
    process = subprocess.run(command, input=data, capture_output=True, check=True)
    assert json.loads(process.stdout)["rows"] == 4


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "juntas", "--help"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "juntas.cli.spectrum" in process.stderr
    assert not re.search(r"\b(numpy|pandas|sklearn|scipy|matplotlib)\b", process.stderr)


@pytest.mark.parametrize("module", commands._COMMANDS, ids=lambda module: module.__name__)
def test_the_examples_in_help_are_valid(cli, module):
    code, out, _ = cli(module.__name__.rpartition(".")[2], "--help")
    examples = re.findall(r"juntas ([^|>\n]+)", out.partition("examples:")[2])
    assert (code, len(examples) > 1) == (0, True)
    for example in examples:
        commands._build_parser().parse_args(shlex.split(example))


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (["-o", "xor.csv"], "also an input"),
        (["-o", "link.csv"], "also an input"),
        (["-o", "absent/model.json"], "there is no directory absent"),
        (["-o", "."], "it is a directory"),
        (["-o", "both", "--report", "./both"], "two outputs"),
    ],
)
def test_outputs_are_checked_before_the_file_is_read(cli, xor, monkeypatch, outputs, message):
    monkeypatch.chdir(xor.parent)
    xor.with_name("link.csv").symlink_to(xor)
    code, _, err = cli("fit", xor, "--target", "no such column", *outputs)
    assert (code, message in err, xor.read_text()) == (2, True, XOR)


def test_missing_library_error_has_the_install_command(cli, xor, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    code, out, err = cli("search", xor, "--target", "y", "--report", xor.with_suffix(".html"))
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert 'pip install ".[plot]"' in err


def test_columns_from_reads_names(cli_json, xor):
    (names := xor.with_name("names.txt")).write_text("noise\r\nA\r\n\r\n")
    actual = cli_json(xor, "--target", "y", "-k", 2, "--columns-from", names)
    assert [best["columns"] for best in actual["results"]] == [["a", "noise"]]


@pytest.mark.parametrize("function", ["junta", "parity"])
def test_search_recovers_the_simulated_columns(cli, cli_json, tmp_path, function):
    path = tmp_path / "planted.csv"
    _, out, err = cli("simulate", function, "--rows", 500, "--noise", 0.05, "--seed", 3, "-o", path)
    actual = cli_json(path, "--target", "y", "-k", "auto", "--max-k", 4)
    assert (out, actual["rows"]) == ("", 500)
    planted = ", ".join(actual["results"][0]["columns"])
    assert err == f"y depends on {planted}; the least possible error is 0.05.\n"


@pytest.fixture
def landscape(tmp_path):
    """1 + 2 s1 + 3 s2 s3, where a site's sign is -1 for 0."""
    signs = {f"{i:03b}": [2 * int(bit) - 1 for bit in f"{i:03b}"] for i in range(8)}
    rows = [f"{name},{1.5 + 2 * a + 3 * b * c}" for name, (a, b, c) in signs.items()]
    (path := tmp_path / "landscape.csv").write_text("\n".join(["=s,fitness", *rows]))
    return ["spectrum", path, "--target", "fitness", "--split", "=s", "--alpha", 0]


def test_spectrum(cli, landscape):
    actual = json.loads(cli(*landscape, "--format", "json")[1])
    assert (actual["rows"], actual["n_terms"], len(actual["terms"])) == (8, 7, 7)
    assert actual["variance"] == pytest.approx({"1": 4 / 13, "2": 9 / 13})
    assert actual["terms"][0]["columns"] == ["=s_2", "=s_3"]
    assert [term["coefficient"] for term in actual["terms"][:3]] == pytest.approx([3, 2, 1.5])
    assert "     2    0.6923       1.0000" in cli(*landscape)[1]


def test_spectrum_from_a_reference_as_csv(cli, landscape):
    out = cli(*landscape, "--reference", "000", "--top", 1, "--format", "csv")[1]
    (term,) = csv.DictReader(out.splitlines())
    assert term["term"].startswith("'=s_2(0>1)")
    assert float(term["coefficient"]) == pytest.approx(12)


def test_numeric_option_overrides_the_inferred_target_type(cli_json, xor):
    xor.write_text("a,y\n" + "0,1\n0,2\n1,3\n" * 5)
    assert cli_json(xor, "--target", "y", "-k", 1)["target_type"] == "classes"
    assert cli_json(xor, "--target", "y", "-k", 1, "--numeric", "Y")["target_type"] == "numeric"


def test_spectrum_matches_the_poelwijk_landscape(cli, shared_data):
    name = "mtagbfp_raw_data.csv"
    answer = json.loads((shared_data / "answers.json").read_text())[name]
    for degree, r2 in answer["r2"].items():
        arguments = ["--target", "combined", "--split", "genotype", "--degree", degree]
        actual = json.loads(cli("spectrum", shared_data / name, *arguments, "--format=json")[1])
        assert (actual["rows"], actual["n_terms"]) == (answer["rows"], answer["terms"][degree])
        assert actual["r2"] == pytest.approx(r2, abs=1e-9)


def test_numeric_target_matches_the_known_minimum_sse(cli_json, shared_data):
    answers = json.loads((shared_data / "answers.json").read_text())
    (name,) = (name for name in answers if "min_sse" in answers[name])
    for k, min_sse in answers[name]["min_sse"].items():
        actual = cli_json(
            shared_data / name, "--target=Class", "-k", k, "--criterion=squared_error"
        )
        assert actual["results"][0]["score"] * actual["rows"] == pytest.approx(min_sse, abs=1e-7)
        assert actual["results"][0]["columns"] == answers[name]["subset"][k]


@pytest.mark.parametrize("command", ["search", "fit", "spectrum"])
def test_report(cli, xor, command):
    pytest.importorskip("matplotlib")
    model = ["-o", xor.with_suffix(".json")] if command == "fit" else []
    code, out, _ = cli(command, xor, "--target=y", *model, "--report", xor.with_suffix(".html"))
    page = xor.with_suffix(".html").read_text("utf-8")
    assert (code, bool(out)) == (0, True)
    assert "y in xor.csv" in page
    assert "Left out 1 of 5 rows" in page


@pytest.mark.parametrize("command", ["search", "fit", "spectrum"])
def test_result_is_printed_when_the_report_fails(cli, xor, command, monkeypatch):
    pytest.importorskip("matplotlib")
    model = ["-o", xor.with_suffix(".json")] if command == "fit" else []
    arguments = [command, xor, "--target=y", *model]
    expected = cli(*arguments)[1]

    def raise_disk_full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("juntas._report.write_atomically", raise_disk_full)
    code, out, err = cli(*arguments, "--report", xor.with_suffix(".html"))
    assert (code, out, "No space left" in err) == (2, expected, True)


def test_report_uses_the_bins_of_the_search(cli, xor):
    pytest.importorskip("matplotlib")
    xor.write_text("a,y\n" + "".join(f"{i / 2},{i // 20 % 2}\n" for i in range(60)))
    page = xor.with_suffix(".html")
    assert cli("search", xor, "--target=y", "-k1", "--bins=3", "--report", page)[0] == 0
    assert "19.5" in page.read_text("utf-8")
