"""No command overwrites an input, even through a link or a shell redirection."""

import sys

import pytest

DATA = "a,b,y\n" + "0,0,p\n0,1,q\n1,0,q\n1,1,p\n" * 5
COMMANDS = [
    "fit - --target y -o input.csv",
    "fit - --target y -o other.json --report link.csv",
    "search - --target y -k 1 --checkpoint input.csv",
    "search other.csv --target y -k 1 --columns-from - --report input.csv",
    "spectrum - --target a --report input.csv",
    "predict model.json - -o input.csv",
]


@pytest.fixture
def input_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "input.csv").write_text(DATA)
    (tmp_path / "link.csv").hardlink_to(path)
    return path


@pytest.mark.parametrize("command", COMMANDS)
def test_redirected_stdin_is_not_overwritten(cli, input_path, monkeypatch, command):
    with input_path.open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        code, _, err = cli(*command.split())
    assert (code, "also an input (standard input)" in err, input_path.read_text()) == (
        2,
        True,
        DATA,
    )


@pytest.mark.parametrize(("output", "expected"), [("link.csv", 2), ("result.txt", 0)])
def test_stdout_may_not_be_redirected_to_an_input(cli, input_path, monkeypatch, output, expected):
    with open(output, "a") as file, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", file)
        code, _, _ = cli("search", input_path, "--target", "y", "-k", 2)
    assert (code, input_path.read_text()) == (expected, DATA)
