"""A damaged or edited file gets a clear error. JUNTAS_FUZZ_ROUNDS makes the fuzzing longer."""

import copy
import json
import os
import pickle
import random
import sys
import warnings
from contextlib import suppress

import pytest

import juntas
from juntas._io.versioned_json import compute_checksum
from juntas._saving.pickles import FORMAT
from saved_models import FIXTURES, NEW, compute_outputs

FILES = sorted(FIXTURES.glob(f"v{FORMAT.version}/*.json"))
ROUNDS = int(os.environ.get("JUNTAS_FUZZ_ROUNDS", 150))
JUNK = [
    *(None, True, False, 0, 1, -1, 2, 255, 256, 2**31 - 1, 2**63, 10**400, 0.0, -0.5, 1e308),
    *("", "x", "object", "float32", "int64", "uint8", "datetime64[D]", "F", "real", "sign"),
    *([], {}, [[]], [0], [10**12, 0], [0, 10**12], {"$type": "float", "value": "nan"}),
]
each_file = pytest.mark.parametrize("source", FILES, ids=lambda path: path.stem)


@pytest.fixture
def load(tmp_path):
    """Loads bytes, or a document after recomputing its checksum."""

    def run(content):
        if isinstance(content, dict):
            content = json.dumps({**content, "sha256": compute_checksum(content)}).encode()
        (tmp_path / "model.json").write_bytes(content)
        return juntas.load(tmp_path / "model.json")

    return run


def test_each_kind_of_bad_file_is_named(load):
    text = (FIXTURES / f"v{FORMAT.version}" / "JuntaClassifier.json").read_bytes()
    document = json.loads(text)
    for content, message in [
        (b"", "is empty"),
        (b"a,b\n1,2\n", "not a saved juntas model"),
        (pickle.dumps(document), "not a saved juntas model"),
        (b'{"rows": 3}', "not a saved juntas model"),
        (b'{"a":' * 100_000, "not a saved juntas model"),
        (text[:-200], "damaged or truncated"),
        (text.replace(b'"n_features":4', b'"n_features":NaN'), "not valid JSON"),
        (text.replace(b'"low"', b'"lot"'), "checksum does not match"),
        ({**document, "version": FORMAT.version + 1}, "newer juntas"),
        ({**document, "kind": "BasisClassifier"}, "damaged"),
        ({**document, "model": {"parameters": {}, "fitted": {}}}, "field 'n_features' is missing"),
        ({**document, "model": {"parameters": {"checkpoint": "x"}}}, "unknown parameter"),
    ]:
        with pytest.raises(ValueError, match=rf"model\.json .*{message}"):
            load(content)


def test_indenting_and_a_byte_order_mark_are_accepted(load):
    text = json.dumps(json.loads(FILES[0].read_text()), indent=2, sort_keys=True)
    model = load(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert compute_outputs(model, NEW) == compute_outputs(juntas.load(FILES[0]), NEW)


def test_a_file_cannot_name_a_module(load):
    document = json.loads(FILES[0].read_text())
    for change in [{"kind": "this.s"}, {"metadata": {"a": {"$type": "this.s", "value": []}}}]:
        with pytest.raises(ValueError, match="damaged"):
            load(document | change)
    assert "this" not in sys.modules


def test_a_newer_pickle_is_rejected():
    model = juntas.JuntaClassifier()
    with pytest.raises(ValueError, match="newer juntas"):
        model.__setstate__(model.__getstate__() | {"version": FORMAT.version + 1})


@each_file
def test_changed_bytes_are_rejected_or_change_nothing(source, load):
    rng, text = random.Random(0), source.read_bytes()
    expected = compute_outputs(load(text), NEW)
    for _ in range(ROUNDS):
        start = rng.randrange(len(text))
        end = rng.choice([start, start + 1, start + 1, start + 20, len(text)])
        new = rng.choice([b"", rng.randbytes(1), str(rng.randrange(10)).encode()])
        try:
            model = load(text[:start] + new + text[end:])
        except ValueError:
            continue
        assert compute_outputs(model, NEW) == expected


def iter_entries(node):
    """Each container with each of its keys, but only the ends of a long list."""
    keys = list(node) if isinstance(node, dict) else sorted({0, len(node) - 1}) if node else []
    for key in keys:
        yield node, key
        if isinstance(node[key], dict | list):
            yield from iter_entries(node[key])


def mutate(document, rng):
    everywhere = list(iter_entries(document["model"]))
    (node, key), (other, other_key) = rng.choice(everywhere), rng.choice(everywhere)
    action = rng.randrange(5)
    if action == 0:
        del node[key]
    elif action == 1:
        node[key] = copy.deepcopy(other[other_key])
    elif action == 2 and isinstance(node[key], int | float):
        node[key] = (
            not node[key] if isinstance(node[key], bool) else node[key] + rng.choice([-1, 1])
        )
    elif action == 2 and isinstance(node[key], list):
        node[key] = rng.choice([node[key][::-1], node[key] * 2, node[key][1:]])
    else:
        node[key] = copy.deepcopy(rng.choice(JUNK))


@each_file
def test_an_edit_with_a_right_checksum_cannot_crash_the_process(source, load):
    rng, refused = random.Random(0), 0
    for _ in range(ROUNDS):
        document = json.loads(source.read_text())
        mutate(document, rng)
        with warnings.catch_warnings(action="ignore"):
            try:
                model = load(document)
            except ValueError:
                refused += 1
                continue
            # Such a file is another model, which need not work. The core checks what it is given.
            with suppress(Exception):
                repr(getattr(model, "result_", None))
                compute_outputs(model, NEW)
    assert ROUNDS / 3 < refused < ROUNDS
