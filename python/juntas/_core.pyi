from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

MAX_ROWS: int
MAX_COLUMNS: int
MAX_CLASSES: int
MAX_UNAMBIGUOUS_CLASSES: int
MAX_SUBSETS: float
SIZE_BUDGET: float
DEEPER_SIZES: int

def available_kernels() -> list[str]: ...
def default_kernel() -> str: ...
def available_devices() -> list[str]: ...
def resolve_device(name: str, /) -> str: ...
def default_threads() -> int: ...

class DeviceError(RuntimeError): ...

class PackedSamples:
    def __init__(self, rows: int) -> None: ...
    def append_columns(
        self, values: NDArray[np.uint8], threads: int = 0, missing: int = -1
    ) -> None: ...
    @property
    def rows(self) -> int: ...
    @property
    def columns(self) -> int: ...
    @property
    def levels(self) -> list[int]: ...
    def describe_column(self, position: int, /) -> tuple[bool, bytes]: ...

def monomial_values(samples: PackedSamples, monomial: Sequence[int]) -> NDArray[np.int8]: ...
def monomial_correlations(
    samples: PackedSamples, monomials: Sequence[Sequence[int]], signs: NDArray[np.int8]
) -> NDArray[np.float64]: ...

class Variables:
    def __init__(self, rows: int) -> None: ...
    def add_sign(self, samples: PackedSamples, column: int, minus: int, plus: int, /) -> None: ...
    def add_indicators(
        self, samples: PackedSamples, column: int, levels: Sequence[int], /
    ) -> None: ...
    def add_real(self, values: NDArray[np.float64], mark_missing: bool, /) -> None: ...
    @property
    def rows(self) -> int: ...

_Matrix = NDArray[np.float64]
_Terms = NDArray[np.int32]

class Design:
    def __init__(self, variables: Variables, terms: _Terms, /) -> None: ...
    @property
    def rows(self) -> int: ...
    @property
    def size(self) -> int: ...
    def values(self, first: int, count: int, /) -> _Matrix: ...
    def times(self, coefficients: _Matrix, threads: int, /) -> _Matrix: ...
    def transposed_times(self, vectors: _Matrix, threads: int, /) -> _Matrix: ...
    def gram(self, threads: int, /) -> _Matrix: ...

def count_terms(variables: Variables, degree: int, /) -> float: ...
def all_terms(variables: Variables, degree: int, /) -> _Terms: ...
def polynomial_kernel(
    left: Variables, right: Variables, degree: int, threads: int, /
) -> _Matrix: ...
def greedy_terms(
    variables: Variables, degree: int, targets: _Matrix, max_terms: int, threads: int, /
) -> _Terms: ...

class MemoryBudget:
    max_bytes: float
    def __init__(self, max_bytes: float, /) -> None: ...
    def fits_matrices(self, dimension: float, matrix_count: float, /) -> bool: ...
    def fits_terms(self, term_count: float, degree: int, vector_count: float, /) -> bool: ...
    def require_matrices(
        self, term_count: float, dimension: float, matrix_count: float, advice: str, /
    ) -> None: ...
    def require_terms(
        self, term_count: float, degree: int, vector_count: float, advice: str, /
    ) -> None: ...

# An object with the attributes of juntas._models.polynomial.fit.Solution.
type _Solution = object

class Regression:
    def __init__(
        self,
        variables: Variables,
        degree: int,
        terms: _Terms | None,
        targets: _Matrix,
        weights: _Matrix | None,
        has_known_errors: bool,
        gram_rows: Variables | None,
        budget: MemoryBudget,
        eigensolver: Callable[[_Matrix, int], _Matrix],
        threads: int,
        /,
    ) -> None: ...
    def fit(self, ridge: float | None, link: str, solver: str, /) -> dict[str, Any]: ...
    def compute_coefficients(self, fit: _Solution, /) -> _Matrix: ...
    def compute_latent_values(self, fit: _Solution, /) -> _Matrix: ...
    def compute_min_eigenvalue(self) -> float: ...
    def find_replicate_groups(self) -> list[int]: ...
    def compute_variance_by_degree(self) -> list[float]: ...
    def compute_influence(self, coefficients: _Matrix, /) -> list[float]: ...
    def decompose_variance(
        self, fit: _Solution, ridge: float | None, validate: bool, /
    ) -> tuple[list[float], list[float], list[float], bool]: ...
    def compute_standard_errors(self, fit: _Solution, /) -> _Matrix | None: ...
    def compute_combination_errors(
        self,
        fit: _Solution,
        offsets: ArrayLike,
        terms: ArrayLike,
        weights: ArrayLike,
        assumes_min_norm: bool,
        /,
    ) -> _Matrix | None: ...

def moderate_standard_errors(errors: ArrayLike, residuals: ArrayLike, /) -> _Matrix: ...
def substitute_variables(
    terms: _Terms, forms: Sequence[dict[int, float]], budget: MemoryBudget, threads: int, /
) -> tuple[_Terms, tuple[_Matrix, NDArray[np.int32], NDArray[np.uintp]]]: ...
def find_best_threshold(
    fits: _Matrix, signs: _Matrix, weights: ArrayLike | None = None
) -> float: ...
def find_inlier_range(values: ArrayLike, is_target: bool, /) -> tuple[float, float] | None: ...
def extend_basis(
    variables: Variables,
    kept: _Terms,
    coefficients: _Matrix,
    offered: _Terms,
    epsilon: float,
    threads: int,
    /,
) -> tuple[list[bool], _Matrix]: ...

class Criterion:
    __members__: ClassVar[dict[str, Criterion]]
    name: str
    is_numeric: bool
    higher_is_better: bool
    score_format: str

class Counting:
    __members__: ClassVar[dict[str, Counting]]

class RankBy:
    __members__: ClassVar[dict[str, RankBy]]

class Target:
    def __init__(
        self, labels: ArrayLike = (), values: ArrayLike = (), weights: ArrayLike = ()
    ) -> None: ...

class SearchOptions:
    k: int
    criterion: Criterion
    top: int
    rank_by: RankBy
    include: list[int]
    between: Between | None
    interaction: InteractionScan | None
    loci: list[int]
    min_distance: int
    omit_missing: bool
    min_rows: int | None
    permutations: int
    seed: int
    threads: int
    device: str
    counting: Counting

class RankedSubset:
    columns: list[int]
    score: float
    gain: float
    p_value: float

class SearchResult:
    device: str
    best: list[RankedSubset]
    coverage: float
    min_rows: int
    noise_ruled_out: float | None
    permutations: int

class Evidence:
    log_odds: float
    beats_chance: bool
    needs_all: bool
    owes_to_missing: bool
    spread_only: bool
    weighted_rows: float
    weighted_errors: float

_Stretch = tuple[tuple[int, int], tuple[int, int]]
_Leads = NDArray[np.int64]

class ResumableSearch:
    passes: int
    subsets: int
    tile_side: int
    device: str
    min_rows: int
    ranked: int
    batch: int
    def __init__(
        self,
        samples: PackedSamples,
        targets: Sequence[tuple[ArrayLike, ArrayLike, ArrayLike]],
        options: SearchOptions,
        tile_side: int,
        /,
    ) -> None: ...
    def bytes(self, threads: int, /) -> float: ...
    def gaps(self, stretch: _Stretch, /) -> list[_Stretch]: ...
    def run(self, stretch: _Stretch, on_progress: Callable[[], object] | None, /) -> None: ...
    def run_together(self, stretch: _Stretch, count: int, /) -> None: ...
    def explore(
        self,
        seconds: float,
        speedup: float,
        on_progress: Callable[[], object] | None,
        is_resumed: bool,
        /,
    ) -> tuple[bool, float]: ...
    def collide(
        self,
        seconds: float,
        stream: int,
        speedup: float,
        on_progress: Callable[[], object] | None,
        /,
    ) -> list[list[float]]: ...
    def hazards(self) -> list[list[float]]: ...
    def add_hazards(self, hazards: Sequence[Sequence[float]], /) -> None: ...
    def noise_in_reach(self, seconds: float, coverage: float, /) -> float | None: ...
    def fill_empty_lists(self) -> None: ...
    def coverage(self, target: int, /) -> float: ...
    def findings(self, first_pass: int, end_pass: int, /) -> tuple[list[_Stretch], _Leads]: ...
    def absorb(self, done: Sequence[_Stretch], leads: _Leads, /) -> None: ...
    def offer(self, leads: _Leads, /) -> None: ...
    def results(self, most: int, /) -> list[SearchResult]: ...

class Standing:
    index: int
    first_tied: int
    p_value: float

def merge(
    leads: _Leads, shuffles_keys: Sequence[NDArray[np.int64]], top: int, /
) -> list[Standing]: ...
def assess(
    samples: PackedSamples,
    target: Target,
    subsets: Sequence[Sequence[int]],
    options: SearchOptions,
    relative_weights: ArrayLike,
    shares: ArrayLike,
    /,
) -> list[Evidence]: ...
def shares_of_copies(
    samples: PackedSamples, target: Target, measurement: ArrayLike, /
) -> NDArray[np.float64]: ...

class AutoResult:
    k: int
    max_k: int
    result: SearchResult
    evidence: list[Evidence]
    exact_fits: list[list[int]]

class KSelector:
    depth: int
    def __init__(
        self,
        samples: PackedSamples,
        target: Target,
        options: SearchOptions,
        max_k: int,
        target_count: int,
        may_exceed_depth: bool,
        budget: float,
        /,
    ) -> None: ...
    def add(self, result: SearchResult, evidence: Sequence[Evidence], /) -> None: ...
    def select(
        self,
        target: Target,
        evidence_target: Target,
        relative_weights: ArrayLike,
        shares: ArrayLike,
        max_time: float,
        /,
    ) -> AutoResult: ...

def quantile_cuts(counts: ArrayLike, ranges: int, /) -> list[int]: ...
def fences(values: ArrayLike, counts: ArrayLike, /) -> tuple[float, float]: ...
def is_count_distribution(frequencies: ArrayLike, /) -> bool: ...
def normal_scores(counts: ArrayLike, /) -> NDArray[np.float64]: ...
def number_cells(levels: ArrayLike) -> tuple[NDArray[np.intp], int]: ...

# A table is a dataclass of juntas._models.junta.tables. A fit returns its fields in order.
type _Table = object
type _Cells = tuple[NDArray[np.int16], _Matrix]

def count_classes(
    levels: ArrayLike, labels: ArrayLike, weights: ArrayLike | None, class_count: int, /
) -> _Cells: ...
def fit_class_table(
    levels: ArrayLike, labels: ArrayLike, weights: ArrayLike | None, class_count: int, /
) -> tuple[_Cells, *tuple[Any, ...]]: ...
def fit_mean_table(
    levels: ArrayLike, values: ArrayLike, weights: ArrayLike | None, clips_outliers: bool, /
) -> tuple[_Cells, *tuple[Any, ...]]: ...
def predict_classes(table: _Table, levels: ArrayLike, /) -> NDArray[np.int32]: ...
def predict_probabilities(table: _Table, levels: ArrayLike, /) -> _Matrix: ...
def predict_means(table: _Table, levels: ArrayLike, /) -> _Matrix: ...
def merge_similar_means(table: _Table, /) -> _Matrix: ...
def make_rules(
    cells: ArrayLike, weights: ArrayLike, outcomes: ArrayLike, level_counts: Sequence[int], /
) -> list[tuple[list[tuple[int, tuple[int, ...]]], float]]: ...
def compute_class_ablation(counts: _Table, /) -> tuple[list[int], list[float], list[float]]: ...
def compute_mean_ablation(table: _Table, /) -> tuple[list[int], list[float]]: ...
def compute_error_upper_bound(
    rows: float, errors: float, log_model_count: float, delta: float, /
) -> float: ...
def compute_error_lower_bound(rows: float, min_errors: float, delta: float, /) -> float: ...

MAX_COVARIATES: int
MAX_KINSHIP_ROWS: int

class Between:
    def __init__(self, these: Sequence[int], those: Sequence[int], /) -> None: ...

DOSAGE_STEP_COUNT: int

def round_dosages(dosages: ArrayLike, /) -> NDArray[np.uint8]: ...
def threshold_dosages(dosages: ArrayLike, /) -> NDArray[np.uint8]: ...

class VcfDecoder:
    ploidy: int
    empty_count: int
    def __init__(self, sample_count: int, /) -> None: ...
    def decode(self, gt: Any, ds: Any, gp: Any, alt_count: int, is_haploid: bool, /) -> bool: ...
    def take_packed_calls(self) -> NDArray[np.uint8]: ...
    def get_alt_counts(self) -> NDArray[np.uint8]: ...
    def get_dosage_codes(self) -> NDArray[np.uint16]: ...

class SampleMajorCalls:
    def transpose(self, first: int, end: int, /) -> NDArray[np.uint8]: ...

class RawDecoder(SampleMajorCalls):
    def __init__(self, names: Sequence[str], /) -> None: ...
    def append_text(self, text: bytes, /) -> bool: ...
    def append_values(self, values: ArrayLike, /) -> None: ...
    def get_dosage_codes(self) -> NDArray[np.uint16]: ...

class PedDecoder(SampleMajorCalls):
    def __init__(self, ids: Sequence[str], /) -> None: ...
    def append_text(self, text: bytes, is_founder: bool, /) -> None: ...
    def list_alleles(self, is_counted: bool, /) -> list[str]: ...

class InteractionScan:
    max_p: float
    def __init__(self, ordered: Sequence[bool], max_p: float, /) -> None: ...

class InteractionScale:
    __members__: ClassVar[dict[str, InteractionScale]]

class KinshipCache: ...

class InteractionOptions:
    target_count: int
    permutations: int
    seed: int
    kinship_cache: KinshipCache | None
    k: int
    top: int
    max_p: float | None
    scale: InteractionScale
    only_covariates: bool
    sexes: list[float]
    background_ordered: list[bool]
    legacy_baseline: bool
    ordered: list[bool]
    between: Between | None
    loci: list[int]
    min_distance: int
    subsets: list[list[int]]
    threads: int
    def set_dosage_reader(self, read_dosages: Callable[[int], ArrayLike], /) -> None: ...
    def set_kinship(self, matrix: ArrayLike, /) -> None: ...

class ClassicalTest:
    statistic: float
    df: int
    log_p: float

class LimitingTest:
    name: str

class CovariateOutlier:
    row: int
    covariate: int
    value: float

class Interaction:
    columns: list[int]
    log_p: float
    is_significant: bool
    is_by_product: bool
    limited_by: LimitingTest
    product: ClassicalTest
    general: ClassicalTest
    effect: float
    effect_low: float
    effect_high: float
    standard_error: float
    rows: int
    proxies: int
    spans: list[tuple[int, int]]

class InteractionResult:
    best: list[Interaction]
    subsets: float
    sampled_log_p: list[float]
    threshold: float
    permutations: int
    inflation: float
    correction: float
    populations: int
    has_sex: bool
    is_perfect_fit: bool
    is_rescan_pending: bool
    duplicate_rows: list[int]
    outliers: list[CovariateOutlier]
    main_effects: list[int]
    polygenic_share: float

class ExposureTest:
    def __init__(self, *arguments: object) -> None: ...  # InteractionTest's, and a variable count
    def test_values(self, positions: ArrayLike, values: ArrayLike, /) -> None: ...
    def finish(
        self, *table_layout: object
    ) -> tuple[InteractionResult, dict[str, NDArray[Any]]]: ...

class InteractionTest:
    def __init__(
        self,
        samples: PackedSamples,
        target: Target,
        covariates: Sequence[ArrayLike],
        offset: ArrayLike,
        options: InteractionOptions,
        background: PackedSamples | None,
        /,
    ) -> None: ...
    def screening_values(self) -> NDArray[np.float64]: ...
    def scan_options(self) -> SearchOptions: ...
    def permute_values(self) -> list[NDArray[np.float64]]: ...
    def make_permutation_options(self) -> SearchOptions: ...
    def refit_permutations(self, leads: _Leads, completed_count: int, /) -> None: ...
    def refit(self, leads: _Leads, needs_rescoring: bool, /) -> bool: ...
    def finish(self) -> InteractionResult: ...

def interacts(
    samples: PackedSamples,
    target: Target,
    subsets: Sequence[Sequence[int]],
    options: SearchOptions,
    relative_weights: ArrayLike,
    shares: ArrayLike,
    ordered: Sequence[bool],
    /,
) -> list[bool]: ...

MAX_SUM_CLASSES: int
MAX_SUM_K: int
MAX_SUM_LABELS: int

class SumData:
    def __init__(self, target: Target, relative_weights: ArrayLike, /) -> None: ...
    def add_numbers(self, values: ArrayLike, min_rows: int = ...) -> None: ...
    def add_labels(self, labels: ArrayLike, /) -> None: ...
    def add_dates(self, seconds: ArrayLike, /) -> None: ...
    def set_groups(self, identifiers: ArrayLike, /) -> None: ...
    def set_offsets(self, offsets: ArrayLike, /) -> None: ...

class SumModel:
    def __init__(
        self, intercepts: ArrayLike, terms: Sequence[Any], positions: Sequence[int], /
    ) -> None: ...
    def evaluate(self, values: ArrayLike, table_index: int | None = ...) -> NDArray[np.float64]: ...
    def format_sql(self, columns: Sequence[tuple[Any, ...]], output: int, /) -> str: ...

def fit_sum(
    data: SumData,
    positions: Sequence[int],
    max_k: int,
    compact: bool,
    seed: int,
    threads: int,
    tweedie_power: float = ...,
    monotonic: Sequence[int] = ...,
) -> tuple[NDArray[np.float64], list[dict[str, Any]], int]: ...
def learn_cuts(data: SumData, max_ranges: int, /) -> list[list[float]]: ...
