"""Find, exactly, the k columns of a table that best decide a label."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from juntas._core import available_kernels
from juntas._core import default_kernel as kernel

if TYPE_CHECKING:
    from juntas._execution.estimate import Estimate as Estimate
    from juntas._execution.options import available_devices as available_devices
    from juntas._interactions.api import estimate_interactions as estimate_interactions
    from juntas._interactions.api import interactions as interactions
    from juntas._interactions.api import interactions_many as interactions_many
    from juntas._interactions.api import interactions_shard as interactions_shard
    from juntas._interactions.driver import InteractionShard as InteractionShard
    from juntas._interactions.exposure import ExposureResult as ExposureResult
    from juntas._interactions.exposure import exposure_interactions as exposure_interactions
    from juntas._interactions.result import InteractionResult as InteractionResult
    from juntas._models.junta.certificate import Certificate as Certificate
    from juntas._models.junta.estimators import JuntaClassifier as JuntaClassifier
    from juntas._models.junta.estimators import JuntaRegressor as JuntaRegressor
    from juntas._models.junta.selector import JuntaSelector as JuntaSelector
    from juntas._models.polynomial.basis import FourierBasis as FourierBasis
    from juntas._models.polynomial.basis_classifier import BasisClassifier as BasisClassifier
    from juntas._models.polynomial.classifier import LowDegreeClassifier as LowDegreeClassifier
    from juntas._models.polynomial.fourier_classifier import FourierClassifier as FourierClassifier
    from juntas._models.polynomial.regressor import LowDegreeRegressor as LowDegreeRegressor
    from juntas._models.polynomial.spectrum import Spectrum as Spectrum
    from juntas._models.sequence_splitter import SequenceSplitter as SequenceSplitter
    from juntas._models.sum.estimators import JuntaSumClassifier as JuntaSumClassifier
    from juntas._models.sum.estimators import JuntaSumRegressor as JuntaSumRegressor
    from juntas._report import report as report
    from juntas._saving.files import load as load
    from juntas._search.api import estimate as estimate
    from juntas._search.api import search as search
    from juntas._search.api import search_many as search_many
    from juntas._search.api import search_shard as search_shard
    from juntas._search.result import SearchResult as SearchResult
    from juntas._search.shards import Shard as Shard
    from juntas._search.shards import merge as merge

# Imported on first use: importing scikit-learn takes longer than most searches.
_EXPORTS = {
    "_execution.estimate": ["Estimate"],
    "_execution.options": ["available_devices"],
    "_interactions.api": [
        "estimate_interactions",
        "interactions",
        "interactions_many",
        "interactions_shard",
    ],
    "_interactions.exposure": ["ExposureResult", "exposure_interactions"],
    "_interactions.result": ["InteractionResult"],
    "_interactions.driver": ["InteractionShard"],
    "_models.junta.certificate": ["Certificate"],
    "_models.junta.estimators": ["JuntaClassifier", "JuntaRegressor"],
    "_models.junta.selector": ["JuntaSelector"],
    "_models.polynomial.basis": ["FourierBasis"],
    "_models.polynomial.basis_classifier": ["BasisClassifier"],
    "_models.polynomial.classifier": ["LowDegreeClassifier"],
    "_models.polynomial.fourier_classifier": ["FourierClassifier"],
    "_models.polynomial.regressor": ["LowDegreeRegressor"],
    "_models.polynomial.spectrum": ["Spectrum"],
    "_models.sequence_splitter": ["SequenceSplitter"],
    "_models.sum.estimators": ["JuntaSumClassifier", "JuntaSumRegressor"],
    "_report": ["report"],
    "_saving.files": ["load"],
    "_search.api": ["estimate", "search", "search_many", "search_shard"],
    "_search.result": ["SearchResult"],
    "_search.shards": ["Shard", "merge"],
}
_MODULE_BY_NAME = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = ["available_kernels", "kernel"]
__all__ += _MODULE_BY_NAME
_MODULES = ("baselines", "datasets", "files", "plot", "theory")


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)
