"""The public functions of the interaction test."""

from collections.abc import Iterable
from typing import Any

from juntas._data.encoding import annotate_column_errors
from juntas._data.table import as_table
from juntas._execution.estimate import Estimate
from juntas._execution.shards import check_shard
from juntas._interactions.driver import InteractionDriver, InteractionShard
from juntas._interactions.options import InteractionOptions
from juntas._interactions.result import InteractionResult
from juntas._utils import Columns, FilePath
from juntas._utils.validation import bind_options


def interactions(
    X: Any,
    y: Any,
    k: int = 2,
    top: int = 10,
    covariates: Any = None,
    n_jobs: int | None = -1,
    *,
    between: tuple[Columns, Columns] | None = None,
    subsets: Iterable[Columns] | None = None,
    max_p: float | None = None,
    baseline: str = "auto",
    offset: Any = None,
    target_type: str = "auto",
    max_levels: int = 32,
    n_bins: int = 4,
    categorical: Columns = None,
    numeric: Columns = None,
    min_distance: int = 0,
    loci: Any = None,
    max_time: float | None = None,
    checkpoint: FilePath | None = None,
    executor: Any = None,
    shards: Iterable[InteractionShard | FilePath] | None = None,
    progress: bool | None = None,
    scale: str = "auto",
    n_permutations: int = 0,
    random_state: int = 0,
    kinship: Any = None,
    device: str = "cpu",
) -> InteractionResult:
    """Test whether each subset of k columns explains more than all its smaller subsets do.

    Parameters
    ----------
    X : array, data frame, sparse matrix or table of genotypes, of shape (n_samples, n_features)
        A row with a missing value in a subset's columns is excluded from that subset's test.
    y : array-like of shape (n_samples,)
        Two classes, which are tested on the logit scale, or numbers. Missing values are excluded.
    k : int
        The number of columns in a subset.
    top : int
        The number of subsets to list. Proxies of a listed subset are merged into it.
    covariates : array-like of shape (n_samples,) or (n_samples, n_covariates), optional
        Numeric or categorical. Rows with a missing value or an outlier are excluded. With two
        classes, a covariate of more than 32 categories needs an average of 20 rows for each.
    between : (names or positions, names or positions), optional
        Scan only the subsets of these columns that contain one of each set. None means all columns.
    subsets : list of tuples of names or positions, optional
        Test and list exactly these subsets, as for a replication. Their size overrides `k`.
    max_p : float, optional
        List every subset with at most this p-value, and ignore `top`.
    baseline : {"auto", "covariates"}
        ``"auto"`` adds sex, populations, strong main effects, kinship and the significant subsets
        to the covariates and the offset. ``"covariates"`` adds nothing.
    offset : array-like of shape (n_samples,), optional
        A known component of each row's mean or log odds, such as a polygenic score. Its coefficient
        is estimated, or is 1 with ``baseline="covariates"``.
    n_jobs, target_type, max_levels, n_bins, categorical, numeric, min_distance, loci
        As for :func:`search`.
    max_time, checkpoint, executor, progress, device
        As for :func:`search`. They apply to the scan, and not to the baseline or the refits.
    shards : list of InteractionShard or of paths, optional
        The results of :func:`interactions_shard`, which replace the scan.
    scale : {"auto", "raw", "rank"}
        Test a numeric target's values, the normal scores of its ranks, or with ``"auto"`` both, of
        which the larger p-value counts. It has no effect on two classes.
    n_permutations, random_state : int
        If positive, this many permutations, from this seed, replace the Bonferroni threshold.
    kinship : array-like of shape (n_samples, n_samples), optional
        The relationship matrix of the mixed model, in the row order of `X`, for either baseline.

    Returns
    -------
    InteractionResult

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.integers(3, size=(1000, 50))
    >>> y = X[:, 0] + X[:, 1] + 0.5 * X[:, 7] * X[:, 9] + rng.normal(size=1000)
    >>> result = interactions(X, y)
    >>> result.subsets[0], result.significant[:2].tolist()
    ((7, 9), [True, False])
    """
    options = InteractionOptions(
        k=k,
        top=top,
        covariates=covariates,
        n_jobs=n_jobs,
        between=between,
        subsets=subsets,
        max_p=max_p,
        baseline=baseline,
        offset=offset,
        target_type=target_type,
        max_levels=max_levels,
        n_bins=n_bins,
        categorical=categorical,
        numeric=numeric,
        min_distance=min_distance,
        loci=loci,
        max_time=max_time,
        checkpoint=checkpoint,
        executor=executor,
        shards=shards,
        progress=progress,
        scale=scale,
        n_permutations=n_permutations,
        random_state=random_state,
        kinship=kinship,
        device=device,
    )
    return InteractionDriver(options).run_test(X, y)


def interactions_many(X: Any, Y: Any, *arguments: Any, **options: Any) -> list[InteractionResult]:
    """Run :func:`interactions` for each column of `Y`, with the same other arguments.

    The family-wise error rate is 5% over all the targets.
    """
    table, targets, results = as_table(X), as_table(Y, "Y"), []
    driver, count = create_driver(None, *arguments, **options), targets.column_count
    for position in range(count):
        with annotate_column_errors(targets, position, "Y's column"):
            y, time_fraction = targets.get_series(position), 1 / (count - position)
            results.append(driver.run_test(table, y, time_fraction, target_count=count))
    return results


def estimate_interactions(X: Any, y: Any, *arguments: Any, **options: Any) -> Estimate:
    """Estimate the cost of :func:`interactions`, by fitting the baseline and sampling the scan."""
    local_options = options | {"checkpoint": None, "executor": None}
    return create_driver(None, *arguments, **local_options).estimate_cost(X, y)


def interactions_shard(X: Any, y: Any, index: int, count: int, **options: Any) -> InteractionShard:
    """Scan shard `index`, from 1 to `count`. Pass all to :func:`interactions` as `shards`."""
    return create_driver((index, count), **options).scan_shard(X, y)


def create_driver(shard: Any, /, *arguments: Any, **options: Any) -> InteractionDriver:
    """Bind the arguments of :func:`interactions`. `shard` is (index, count) or None."""
    keywords = bind_options(interactions, *arguments, **options)
    return InteractionDriver(InteractionOptions(**keywords, shard=shard and check_shard(*shard)))
