"""The public functions of the exact search."""

import time
from dataclasses import replace
from typing import Any

from juntas._execution.estimate import Estimate, estimate_jobs
from juntas._execution.shards import check_shard
from juntas._search.legacy import create_driver
from juntas._search.options import SearchOptions
from juntas._search.result import SearchResult
from juntas._search.shards import Shard
from juntas._utils import Columns, FilePath
from juntas._utils.validation import bind_options


def search(
    X: Any,
    y: Any,
    k: int | str = 3,
    criterion: str = "auto",
    top: int = 10,
    n_jobs: int | None = -1,
    *,
    include: Columns = None,
    sample_weight: Any = None,
    frequencies: Any = None,
    class_weight: Any = None,
    target_type: str = "auto",
    missing: str = "auto",
    rank_by: str = "score",
    n_permutations: int = 0,
    random_state: Any = 0,
    max_k: int | None = None,
    max_levels: int = 32,
    n_bins: int = 4,
    categorical: Columns = None,
    numeric: Columns = None,
    min_distance: int = 0,
    loci: Any = None,
    max_time: float | None = None,
    checkpoint: FilePath | None = None,
    executor: Any = None,
    progress: bool | None = None,
    device: str = "cpu",
) -> SearchResult:
    """Rank every subset of k columns by how well it decides the target, and return the best.

    This is Algorithm 1 of Heidari and Szpankowski, run on each subset. It is exact, and takes time
    in proportion to ``n_samples * comb(n_features, k)``.

    Parameters
    ----------
    X : array, data frame, sparse matrix or nested lists of shape (n_samples, n_features)
        Booleans, numbers, dates, text or categories.
    y : array-like of shape (n_samples,)
        A class or a number for each row. None may be missing.
    k : int or "auto"
        The number of columns in a subset. ``"auto"`` takes the size with the most evidence, which
        may be 0, among those within a budget of a few seconds.
    criterion : str
        For classes ``"aic"``, ``"error"``, ``"balanced_error"``, ``"mutual_info"`` or ``"chi2"``;
        for numbers ``"squared_error_bic"``, ``"rank_bic"`` or ``"squared_error"``. ``"auto"`` is
        the first of each, which handles a rare class and unequal level counts. For
        numbers with outliers it is ``"rank_bic"``.
    top : int
        How many subsets to return.
    n_jobs : int
        Threads. -1 is every core that the process may use, and -2 all but one.
    include : names or positions, optional
        Columns in every subset. They count towards k.
    sample_weight : array-like of shape (n_samples,), optional
        Relative weights, as in a survey. Their scale has no effect.
    frequencies : array-like of shape (n_samples,), optional
        The number of independent observations in each row, as in a table of counts.
    class_weight : "balanced" or dict, optional
        Multiplies each row's weight. It changes the ranking, and not the evidence.
    target_type : {"auto", "classes", "numeric"}
        ``"auto"`` infers it from the criterion, or else from the target's values.
    missing : {"auto", "level", "omit"}
        Whether a missing value is one more level, or each subset is scored on its complete rows.
        ``"auto"`` is a level, but omits a genotype file's failed calls, unless errors are counted.
    rank_by : {"score", "gain"}
        ``"gain"`` ranks by the improvement over the best k - 1 of the columns, so that one
        strong column cannot fill the list.
    n_permutations : int
        Permutations of the target for max-T p-values. Each costs up to one more search.
    random_state : int, Generator or None
        Seeds the permutations, and the collisions of ``max_time`` and ``k="auto"``.
    max_k : int, optional
        For ``k="auto"``: try every size up to this, however long that takes.
    max_levels : int
        A column with more distinct values is binned if it is numeric, and otherwise has
        its rare values pooled.
    n_bins : int
        The number of bins of a numeric column.
    categorical, numeric : names or positions, optional
        Columns to treat as unordered labels, and columns to bin however few values they have.
    min_distance : int
        No listed subset has two columns that lie closer than this on one chromosome.
    loci : array-like of shape (n_features,) or (n_features, 2), optional
        Each column's position, or chromosome and position; None if it has none. A file of
        genotypes provides them.
    max_time : float, optional
        Seconds after which to return the best so far, with ``optimal=False`` and
        ``noise_ruled_out``.
    checkpoint : path, optional
        A file that is written every few seconds, and from which the same call resumes.
    executor : concurrent.futures.Executor or distributed.Client, optional
        Runs the ranking, as single-threaded tasks.
    progress : bool, optional
        Whether a search of more than a second shows a bar. By default it does on a terminal and in
        a notebook.
    device : {"cpu", "cuda", "cuda:N"}
        Where to count; the result is the same. A GPU takes two unweighted classes on columns of up
        to three levels, and other searches run on the CPU. An absent device raises RuntimeError.

    Returns
    -------
    SearchResult

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).integers(2, size=(200, 30))
    >>> search(X, X[:, 4] ^ X[:, 9] ^ X[:, 20], k=3).subsets[0]
    (4, 9, 20)
    """
    options = SearchOptions(
        k=k,
        criterion=criterion,
        top=top,
        n_jobs=n_jobs,
        include=include,
        sample_weight=sample_weight,
        frequencies=frequencies,
        class_weight=class_weight,
        target_type=target_type,
        missing=missing,
        rank_by=rank_by,
        n_permutations=n_permutations,
        random_state=random_state,
        max_k=max_k,
        max_levels=max_levels,
        n_bins=n_bins,
        categorical=categorical,
        numeric=numeric,
        min_distance=min_distance,
        loci=loci,
        max_time=max_time,
        checkpoint=checkpoint,
        executor=executor,
        progress=progress,
        device=device,
    )
    return create_driver(X, y, options).search()[0]


def search_many(X: Any, Y: Any, *arguments: Any, **options: Any) -> list[SearchResult]:
    """Run :func:`search` for each column of `Y`, with `X` packed once.

    It takes the same other arguments, and returns the results in the order of `Y`'s columns. A
    constant target gets a result with no column.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).integers(2, size=(200, 30))
    >>> Y = np.c_[X[:, 7], X[:, 4] ^ X[:, 9]]
    >>> [result.subsets[0] for result in search_many(X, Y, k="auto", max_k=3)]
    [(7,), (4, 9)]
    """
    return create_driver(X, Y, _bind_search_options(*arguments, **options), many=True).search()


def estimate(X: Any, y: Any, *arguments: Any, **options: Any) -> Estimate:
    """Estimate the time and memory of :func:`search` by timing a sample for about a second.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).integers(2, size=(200, 3000))
    >>> estimate(X, X[:, 0], k=5).subsets
    2018257871250600
    """
    bound = replace(_bind_search_options(*arguments, **options), checkpoint=None, executor=None)
    driver = create_driver(X, y, bound)
    jobs = [job for job, _ in driver.create_plan(driver.targets)]
    device = bound.resolve_local_device()
    return estimate_jobs(jobs, device, bound.max_time, time.monotonic() - bound.start_time)


def search_shard(X: Any, y: Any, index: int, count: int, **options: Any) -> Shard:
    """Run shard `index`, from 1 to `count`, of :func:`search`. :func:`merge` joins the shards.

    Examples
    --------
    >>> import numpy as np
    >>> from juntas import merge
    >>> X = np.random.default_rng(0).integers(2, size=(200, 30))
    >>> y = X[:, 4] ^ X[:, 9] ^ X[:, 20]
    >>> merge([search_shard(X, y, index, 4, k=3) for index in (1, 2, 3, 4)]).subsets[0]
    (4, 9, 20)
    """
    index, count = check_shard(index, count)
    bound = replace(_bind_search_options(**options), shard=(index, count))
    if bound.selects_k or bound.max_time is not None:
        raise ValueError(
            "a shard needs a given k, not 'auto', and cannot have a max_time"
            f"; got k={bound.k!r} and max_time={bound.max_time!r}"
        )
    if bound.n_permutations and bound.random_state is None:
        raise ValueError(
            "all shards must use the same permutations, so random_state cannot be None"
        )
    return Shard.from_search(index, count, create_driver(X, y, bound))


def _bind_search_options(*arguments: Any, **options: Any) -> SearchOptions:
    """Bind the arguments that follow X and y in a call of :func:`search`."""
    return SearchOptions(**bind_options(search, *arguments, **options))
