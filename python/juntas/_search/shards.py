"""The shards of a search, as in a job array, and their merged result."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from juntas import _core
from juntas._execution.job import join_devices
from juntas._execution.shards import BaseShard, collect_shards
from juntas._io import fields as f
from juntas._io.versioned_json import JsonFormat, decode_value, encode_value
from juntas._search.driver import SearchDriver, format_no_subset_error
from juntas._search.result import PER_SUBSET, RESULT_FIELD, SearchResult
from juntas._utils import Array, FilePath

FORMAT = JsonFormat("juntas-shard", 2, "juntas shard")
_NO_KEY = np.iinfo(np.int64).max


@dataclass(frozen=True, eq=False, repr=False)
class Shard(BaseShard):
    """Shard `index` of `count` of a search. It contains no rows of X."""

    _format = FORMAT
    result: SearchResult
    keys: Array  # the exact ranking key of each subset
    permutation_keys: Array
    metadata: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_search(cls, index: int, count: int, driver: SearchDriver) -> Self:
        from importlib.metadata import version  # slow to import

        result, session = driver.search_shard()
        permuted = session.get_partial_result(session.permutation_range).candidates
        permutation_keys = np.full(session.job.options.permutations, _NO_KEY)
        permutation_keys[permuted[:, 0] - 1] = permuted[:, 1]
        release = driver.release or version("juntas")
        layout = {"tile_side": session.core.tile_side, "juntas": release, "shards": count}
        keys = session.get_partial_result(session.target_range).candidates[:, 1]
        return cls(
            index, count, session.job.compute_identity() | layout, result, keys, permutation_keys
        )

    @classmethod
    def _from_document(cls, document: dict[str, Any]) -> Self:
        shard: Self = _SHARD.read(decode_value(document["shard"]))
        return shard

    def _to_document(self) -> dict[str, Any]:
        return {"shard": encode_value(_SHARD.write(self))}


_SHARD = f.record(
    Shard,
    {
        "index": f.integer(1),
        "count": f.integer(1),
        "search": f.MAPPING,
        "result": RESULT_FIELD,
        "keys": f.exact_array(np.int64, 1),
        "shuffle_keys": f.exact_array(np.int64, 1).with_attribute("permutation_keys"),
        "metadata": f.MAPPING,
    },
)


def merge(shards: Iterable[Shard | FilePath]) -> SearchResult:
    """Join the shards of one search, or their files, into the result of the full search.

    Raises
    ------
    ValueError
        If a shard is missing, repeated, damaged, or of other data or settings.
    """
    loaded = collect_shards(Shard, shards)
    first = loaded[0]
    entries = [(shard, i) for shard in loaded for i in range(len(shard.keys))]
    if not entries:
        raise ValueError(format_no_subset_error(first.search["k"], first.result.min_distance))
    candidates = np.array(
        [(0, shard.keys[i], *shard.result.subsets[i]) for shard, i in entries], np.int64
    )
    merged = _core.merge(
        candidates, [shard.permutation_keys for shard in loaded], first.search["top"]
    )

    ranking_field = "gains" if first.result.rank_by == "gain" else "scores"
    permutation_count = len(first.permutation_keys)
    joined: dict[str, Any] = {
        "p_values": np.array([each.p_value for each in merged]) if permutation_count else None
    }
    for name in PER_SUBSET:
        if name != "p_values" and (template := getattr(first.result, name)) is not None:
            sources = [
                entries[each.first_tied if name == ranking_field else each.index] for each in merged
            ]
            values = [getattr(shard.result, name)[i] for shard, i in sources]
            joined[name] = (
                values if isinstance(template, list) else np.array(values, template.dtype)
            )
    return replace(
        first.result,
        **joined,
        device=join_devices(shard.result.device for shard in loaded),
        optimal=True,
        coverage=1.0,
        n_permutations=permutation_count,
        unfinished_permutations=0,
    )
