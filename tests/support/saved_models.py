"""A fitted model of each kind. Run this file to write the fixtures of the current format version.

Fixtures of a released version must never be written again: every later release has to open them.
"""

import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import juntas
from juntas._saving.pickles import FORMAT

FIXTURES = Path(__file__).parents[1] / "saved"
TIGHT_MEMORY = 1900  # too little to list the terms, so the fit stays a kernel


def make_table(rows, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "smoker": rng.random(rows) < 0.5,
            "gene": rng.choice(np.array(["AA", "Aa", "aa", None]), rows, p=[0.4, 0.3, 0.2, 0.1]),
            "dose": rng.normal(size=rows).round(3),
            "site": rng.integers(2 + seed, size=rows),
        }
    )


X = make_table(80, 0)
NEW = make_table(25, 1)  # with a site that X lacks
NUMBER = 2.0 * (X["smoker"] ^ (X["gene"] == "AA")) + X["dose"]
LABEL = pd.cut(NUMBER, [-9, 0, 2, 9], labels=["low", "mid", "high"]).astype(str)


def fit_models():
    return {
        "JuntaClassifier": juntas.JuntaClassifier(k=3).fit(X, LABEL),
        "JuntaRegressor": juntas.JuntaRegressor(k=4).fit(X, NUMBER),
        "JuntaSelector": juntas.JuntaSelector(k=2, include="gene").fit(X, LABEL),
        "JuntaSumClassifier": juntas.JuntaSumClassifier().fit(X, LABEL),
        "JuntaSumRegressor": juntas.JuntaSumRegressor().fit(X, NUMBER),
        "FourierBasis": juntas.FourierBasis(degree=1).fit(X),
        "FourierClassifier": juntas.FourierClassifier(k=2).fit(X, NUMBER > 1),
        "LowDegreeClassifier": juntas.LowDegreeClassifier(max_terms=6).fit(X, LABEL),
        "LowDegreeRegressor": juntas.LowDegreeRegressor().fit(X, NUMBER),
        "kernel": juntas.LowDegreeRegressor(
            degree=3, alpha=1, max_memory=TIGHT_MEMORY, pickle_rows=True
        ).fit(X[:15], NUMBER[:15]),
    }


def compute_outputs(model, rows):
    """Return the predictions and the fitted attributes of the model as JSON values."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* that the model has not seen")
        return _collect_outputs(model, rows)


def _collect_outputs(model, rows):
    outputs = {}
    for method in ("predict", "predict_proba", "decision_function"):
        if hasattr(model, method):
            outputs[method] = getattr(model, method)(rows).ravel().tolist()
    if hasattr(model, "get_feature_names_out"):
        outputs["names"] = model.get_feature_names_out().tolist()
    if hasattr(model, "components_"):
        outputs["transform"] = model.transform(rows).ravel().tolist()
    if hasattr(model, "result_"):
        outputs["scores"] = model.result_.scores.tolist()
    if hasattr(model, "rules"):
        outputs["rules"] = list(model.rules())
        outputs["table"] = model.table_.to_numpy(object).ravel().tolist()
    if hasattr(model, "certificate"):
        outputs["certificate"] = [
            model.certificate().error_upper,
            model.certificate().best_possible_lower,
        ]
    if hasattr(model, "spectrum") and model.max_memory != TIGHT_MEMORY:
        spectrum = model.spectrum()
        outputs["coefficients"] = sorted(
            spectrum.terms.filter(regex="^(coefficient|ortho)").iloc[:, -1].tolist()
        )
        outputs["shares"] = [*spectrum.variance.tolist(), *spectrum.influence.tolist()]
    return outputs


if __name__ == "__main__":
    directory = FIXTURES / f"v{FORMAT.version}"
    directory.mkdir(parents=True, exist_ok=True)
    expected = {"rows": NEW.astype(object).where(NEW.notna(), None).to_dict("list")}
    for name, model in fit_models().items():
        model.save(directory / f"{name}.json", {"target": "y"}, training_rows=name == "kernel")
        (directory / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=4))
        expected[name] = compute_outputs(model, NEW)
    splitter = juntas.SequenceSplitter().fit(["K2R", "K2R:L13F"])
    splitter.save(directory / "SequenceSplitter.json")
    (directory / "SequenceSplitter.pickle").write_bytes(pickle.dumps(splitter, protocol=4))
    (directory / "expected.txt").write_text(json.dumps(expected) + "\n")
