"""The examples in the docs and the docstrings print what they show, and the links resolve.

docs/development.md gives the rules for a page's examples.
"""

import doctest
import importlib
import inspect
import io
import os
import pkgutil
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

import juntas
from juntas import cli
from juntas.cli._options import InputPath

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
WITH_EXAMPLES = [page for page in PAGES if re.search("```|>>>", page.read_text("utf-8"))]

FLAGS = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
BLOCK = re.compile(
    r"^```(?P<language>\S*)[^\n]*\n(?P<code>.*?)^```\n(?:\n```text\n(?P<output>.*?)^```\n)?",
    re.M | re.S,
)
UNEXECUTED_LANGUAGES = ("cpp", "cmake", "json", "text", "{eval-rst}", "{toctree}")
# A block with one of these builds, installs, takes timings or needs a cluster.
PARSE_ONLY = re.compile(r"^(make|cmake|pip|sbatch|dask) |benchmarks/|--scheduler", re.M)
# A command with no shell syntax but a redirection runs in this process, which saves the imports.
SIMPLE_COMMAND = re.compile(r"juntas (?P<arguments>[^$|;&*<>`]*)(> *(?P<file>\S+))?")
# On these pages, a command whose input file does not exist is skipped. Elsewhere it fails.
PAGES_WITH_PLACEHOLDER_FILES = ("command-line.md", "files.md")
PUBLIC_DATA = {"fitness-landscapes.md": "Phillips2021_CR6261_h1.csv"}


def run_python(code, names, page, line):
    if not code.startswith(">>>"):
        exec(compile("\n" * line + code, page, "exec"), names)
        return
    code = re.sub(r"\n(?=\n+[^>\n])", "\n<BLANKLINE>", code)
    test = doctest.DocTestParser().get_doctest(code, {}, page.name, str(page), line)
    test.globs = names
    runner = doctest.DocTestRunner(verbose=False, optionflags=FLAGS)
    assert runner.run(test, clear_globs=False).failed == 0


def parse_command(command):
    """Return the option values of `command`. Raises SystemExit if it is invalid."""
    arguments = shlex.split(re.split(r" [|>]", command)[0], comments=True)
    return (
        []
        if "--help" in arguments
        else vars(cli._build_parser().parse_args(arguments[1:])).values()
    )


def has_missing_input(command):
    values = [
        v for item in parse_command(command) for v in (item if isinstance(item, list) else [item])
    ]
    return any(isinstance(v, InputPath) and not Path(v).exists() for v in values)


def run_shell(code, page):
    """Return the combined stdout and stderr, or None if the block is only parsed."""
    lines = code.replace("\\\n", " ").splitlines()
    if PARSE_ONLY.search(code):
        for line in lines:
            if line.startswith("juntas "):
                parse_command(line)
        return None
    commands = [SIMPLE_COMMAND.fullmatch(line) for line in lines]
    if not all(commands):
        if sys.platform == "win32":
            pytest.skip("the rest of the page needs bash")
        bash = ["bash", "-e", "-o", "pipefail", "-c", code]
        process = subprocess.run(bash, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        assert process.returncode == 0, process.stdout
        return process.stdout
    terminal = io.StringIO()
    for command in commands:
        if page.name in PAGES_WITH_PLACEHOLDER_FILES and has_missing_input(command[0]):
            continue
        output = io.StringIO() if command["file"] else terminal
        with redirect_stdout(output), redirect_stderr(terminal):
            try:
                status = cli.main(shlex.split(command["arguments"], comments=True))
            except SystemExit as error:
                status = error.code
        assert status == 0, f"{command[0]}\n{terminal.getvalue()}"
        if command["file"]:
            Path(command["file"]).write_text(output.getvalue(), "utf-8")
    return terminal.getvalue()


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch, request):
    if page.name == "epistasis.md" and not Path("/usr/share/doc/gemma/example").exists():
        pytest.skip("the mice come with Debian's gemma-doc")
    if page.name == "epistasis.md":
        pytest.importorskip("cyvcf2")
    if public := PUBLIC_DATA.get(page.name):
        shutil.copy(request.getfixturevalue("shared_data") / public, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    assert not re.search("```|>>> ", BLOCK.sub("", text)), "an example is outside a block"
    for block in BLOCK.finditer(text):
        if block["language"] in ("pycon", "python"):
            run_python(block["code"], names, page, text.count("\n", 0, block.start("code")))
        elif block["language"] == "sh":
            output = run_shell(block["code"], page)
            if block["output"]:
                assert output is not None, "a block that is not run shows output"
                assert doctest.OutputChecker().check_output(block["output"], output, FLAGS), output
        else:
            assert block["language"] in UNEXECUTED_LANGUAGES


def test_docstrings():
    names = [module.name for module in pkgutil.walk_packages(juntas.__path__, "juntas.")]
    modules = [importlib.import_module(name) for name in names if name != "juntas.__main__"]
    results = [doctest.testmod(module) for module in modules]
    assert sum(result.attempted for result in results) > 10
    assert sum(result.failed for result in results) == 0


def read_prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def iter_links(page):
    """Yield the file and the anchor of each relative link."""
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub("`[^`]*`", "", read_prose(page))):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page.resolve(), anchor


def get_anchors(page):
    """Return the anchors that GitHub generates for the page's headings."""
    titles = re.findall(r"^#+ (.*)", read_prose(page), re.M)
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in iter_links(page):
        assert path.exists()
        assert not anchor or anchor in get_anchors(path), path.name


def test_the_readme_lists_every_page():
    listed = {path for path, _ in iter_links(ROOT / "README.md")}
    unlisted = {page.resolve() for page in ROOT.glob("docs/**/*.md")} - listed
    assert {page.name for page in unlisted} == {"index.md"}  # the site's table of contents


@pytest.mark.parametrize("name", ["juntas", *(f"juntas.{name}" for name in juntas._MODULES)])
def test_the_reference_has_every_public_name(name):
    assert f".. automodule:: {name}\n" in (ROOT / "docs" / "api.md").read_text()
    module = importlib.import_module(name)
    for item in module.__all__:
        assert not callable(value := getattr(module, item)) or inspect.getdoc(value), item
