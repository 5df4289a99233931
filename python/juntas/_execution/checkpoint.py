"""A file from which a search resumes."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from juntas._execution.job import (
    Job,
    PartialResult,
    ProgressCallback,
    SearchSession,
    describe_mismatch,
)
from juntas._io.versioned_json import JsonFormat, write_atomically
from juntas._utils import FilePath

# All versions have the same fields. They differ in how input is encoded; see _search/legacy.py.
FORMAT = JsonFormat("juntas-checkpoint", 3, "juntas checkpoint")
SECONDS_BETWEEN_WRITES = 3.0
_MAX_WRITE_FRACTION = 0.05
_VERSION_1_HINT = (
    ". It is from juntas 0.1, which knew fewer missing values and kept units and spellings apart; "
    "--na-values and --categorical can read a file that way"
)
_RECOVERY_HINT = ". It was left as it is; delete it or name another file"


class Checkpoint:
    """Holds a *stage* for each job of one call, such as each size that k="auto" tries."""

    def __init__(self, path: FilePath) -> None:
        if not isinstance(path, str | os.PathLike):
            raise ValueError(f"checkpoint must be the path of a file, not {path!r}")
        self._path, self._name = path, os.fsdecode(path)
        self._stages: list[dict[str, Any]] = []
        self._is_checked = False
        self.version = FORMAT.version
        self.criteria: set[str] = set()
        self.digests: set[str] = set()  # of the data in the stages that were read from the file
        if Path(path).exists():
            if not Path(path).is_file():
                raise ValueError(f"the checkpoint {self._name} is not a regular file")
            try:
                document = FORMAT.read(path)
            except ValueError as error:
                raise ValueError(f"{error}{_RECOVERY_HINT}") from None
            with FORMAT.wrap_errors(self._path, _RECOVERY_HINT):
                self._stages, self.version = list(document["stages"]), document["version"]
                self._stages[0]["search"]["data"]
                self.digests = {stage["search"]["data"] for stage in self._stages}
                self.criteria = {stage["search"]["criterion"] for stage in self._stages}

    @property
    def seed(self) -> int | None:
        seed = self._stages[0]["search"].get("seed") if self._stages else None
        return seed if type(seed) is int and 0 <= seed < 2**63 else None

    def resume(
        self, job: Job, identity: dict[str, Any], device: str
    ) -> tuple[SearchSession, dict[str, Any]]:
        """Return the session for `job` with any stored progress, and its stage."""
        has_stage = any(stage["search"] == identity for stage in self._stages)
        needs_check = self._stages and not self._is_checked and not has_stage
        if needs_check and (mismatch := describe_mismatch(identity, self._stages[0]["search"])):
            if self.version == 1 and mismatch == "other data":
                mismatch += _VERSION_1_HINT
            raise ValueError(
                f"the checkpoint {self._name} does not match: it is of a search with {mismatch}"
                + _RECOVERY_HINT
            )
        self._is_checked = True
        with FORMAT.wrap_errors(self._path, _RECOVERY_HINT):
            for stage in self._stages:
                if stage["search"] == identity:
                    return _restore_session(job, stage, device), stage
        session = SearchSession(job, device=device)
        self._stages.append({"search": identity, "tile_side": session.core.tile_side})
        return session, self._stages[-1]

    def _write(self, session: SearchSession, stage: dict[str, Any]) -> None:
        if session.stream_count:
            stage.update(hazards=session.core.hazards(), streams=session.stream_count)
        done, candidates = session.get_partial_result((0, session.permutation_range[1]))
        # Ranking keys are not stored, so that a later release can change the scoring.
        stage.update(done=done, leads=np.delete(candidates, 1, axis=1).tolist())
        try:
            text = replace(FORMAT, version=self.version).serialize({"stages": self._stages})
            write_atomically(self._path, text)
        except OSError as error:
            raise OSError(
                error.errno,
                f"cannot write the checkpoint {self._name}: {error.strerror}. "
                "An earlier one, if any, is intact",
            ) from None

    @contextmanager
    def autosave(self, session: SearchSession, stage: dict[str, Any]) -> Iterator[ProgressCallback]:
        """Write the checkpoint on entry, periodically from the yielded callback, and on exit."""
        next_write = 0.0

        def write_if_due() -> None:
            nonlocal next_write
            if (start := time.monotonic()) >= next_write:
                self._write(session, stage)
                elapsed = time.monotonic() - start
                next_write = start + max(SECONDS_BETWEEN_WRITES, elapsed / _MAX_WRITE_FRACTION)

        with _unwind_on_sigterm():
            write_if_due()
            try:
                yield write_if_due
            finally:
                self._write(session, stage)


def _restore_session(job: Job, stage: dict[str, Any], device: str) -> SearchSession:
    session = SearchSession(job, stage["tile_side"], device)
    candidates = np.array(stage["leads"], np.int64).reshape(len(stage["leads"]), 1 + job.options.k)
    session.submit_candidates(candidates)
    session.merge(PartialResult(stage["done"], np.empty((0, 2), np.int64)))
    session.core.add_hazards(stage.get("hazards", []))
    session.stream_count = stage.get("streams", 0)
    return session


class _Terminated(BaseException):
    pass


@contextmanager
def _unwind_on_sigterm() -> Iterator[None]:
    """Unwind the block before SIGTERM ends the process, unless the program has a handler."""

    def raise_terminated(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # schedulers may send it twice
        raise _Terminated

    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, raise_terminated)
    try:
        yield
    except _Terminated:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
        raise SystemExit(128 + signal.SIGTERM) from None  # process 1 of a container ignores it
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
