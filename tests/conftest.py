import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import juntas
from juntas.cli import main

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(params=juntas.available_kernels())
def kernel(request, monkeypatch):
    monkeypatch.setenv("JUNTAS_FORCE_KERNEL", request.param)
    assert juntas.kernel() == request.param
    return request.param


@pytest.fixture(scope="session")
def shared_data():
    """The directory of public data sets and their expected results; see docs/benchmarks.md."""
    directory = Path(__file__).parents[2] / "shared" / "data"
    if not (directory / "answers.json").exists():
        pytest.skip("../shared/data is absent")
    return directory


@pytest.fixture
def cli(capsys):
    """A function that runs the command line and returns its exit code, stdout and stderr."""

    def run_command(*arguments):
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as error:
            code = error.code
        return code, *capsys.readouterr()

    return run_command


@pytest.fixture
def cli_json(cli):
    def run_command(*arguments):
        code, out, err = cli("search", *arguments, "--format", "json")
        assert code == 0, err
        return json.loads(out)

    return run_command
