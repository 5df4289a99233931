"""The criteria and the options of a search."""

from dataclasses import dataclass, replace
from typing import Any, cast

from juntas import _core
from juntas._data.table import MAX_CHROMOSOME_LENGTH
from juntas._data.target import TargetType
from juntas._execution.job import RANKINGS, CoreOptions
from juntas._execution.options import ExecutionOptions
from juntas._utils import Columns
from juntas._utils.validation import (
    check_choice,
    check_integer,
    draw_seed,
)

# squared_error_bic on the normal scores of the target, so that outliers cannot mask an effect.
ROBUST_CRITERION = "rank_bic"
CRITERIA = {
    **_core.Criterion.__members__,
    ROBUST_CRITERION: _core.Criterion.__members__["squared_error_bic"],
}


@dataclass(frozen=True, kw_only=True)
class SearchOptions(ExecutionOptions):
    """The parameters of `juntas.search`. Only those that some estimator lacks have defaults."""

    k: int | str
    criterion: str
    max_k: int | None
    include: Columns
    missing: str
    max_levels: int
    n_bins: int
    categorical: Columns
    numeric: Columns
    min_distance: int
    sample_weight: Any
    frequencies: Any
    class_weight: Any = None
    target_type: str = "auto"
    top: int = 1
    rank_by: str = "score"
    n_permutations: int = 0
    random_state: Any = 0
    loci: Any = None

    @property
    def selects_k(self) -> bool:
        return isinstance(self.k, str) and self.k == "auto"

    def to_core_options(self) -> CoreOptions:
        """Validate and convert the options that do not depend on the table."""
        check_choice("missing", self.missing, ["auto", "level", "omit"])
        options = CoreOptions(
            top=check_integer("top", self.top, 1, 2**63 - 1),
            threads=self.thread_count,
            rank_by=check_choice("rank_by", self.rank_by, list(RANKINGS)),
            min_distance=check_integer("min_distance", self.min_distance, 0, MAX_CHROMOSOME_LENGTH),
            permutations=check_integer("n_permutations", self.n_permutations, 0),
        )
        if self.selects_k and (options.permutations or options.rank_by != "score"):
            raise ValueError(
                "n_permutations and rank_by='gain' need a given k, not k='auto'"
                f"; got n_permutations={options.permutations} and rank_by={self.rank_by!r}"
            )
        if not (options.permutations or self.selects_k or self.max_time is not None):
            return options
        return replace(options, seed=draw_seed(self.random_state))


def resolve_target_type(criterion: str, target_type: str) -> TargetType | None:
    """Return the target type that `criterion` or `target_type` requires, or None for "auto"."""
    check_choice("target_type", target_type, ["auto", "classes", "numeric"])
    if check_choice("criterion", criterion, ["auto", *CRITERIA]) == "auto":
        return None if target_type == "auto" else cast(TargetType, target_type)
    required: TargetType = "numeric" if CRITERIA[criterion].is_numeric else "classes"
    if target_type not in ("auto", required):
        raise ValueError(f"criterion={criterion!r} is not for target_type={target_type!r}")
    return required
