"""`fit` and then `predict`: new rows are read as the training rows were."""

import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import juntas

XOR = "id,a,noise,b,y\n" + "".join(
    f"r{i},{i % 2},{i % 5},{'uv'[i // 2 % 2]},{['no', 'yes'][(i + i // 2) % 2]}\n"
    for i in range(40)
)


@pytest.fixture
def fit(cli, tmp_path):
    """A function that fits a model on a file's content, and returns its predict function."""

    def fit(content, *options):
        (tmp_path / "train").write_text(content, "utf-8")
        code, _, err = cli("fit", tmp_path / "train", "-o", tmp_path / "model.json", *options)
        assert code == 0, err
        return make_predictor(cli, tmp_path / "model.json")

    return fit


def make_predictor(cli, model):
    def predict(content, *options):
        path = model.with_name("new")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        code, out, predict.notes = cli("predict", model, path, *options)
        if code:
            assert (code, out, predict.notes.count("\n")) == (2, "", 1)
            raise ValueError(predict.notes)
        return [",".join(row) for row in csv.reader(io.StringIO(out))]

    return predict


@pytest.mark.parametrize(
    "content",
    [
        "a,b\n0,u\n1,u\n1,v\n",
        "B ; A\nu;0\nu;1,0\n v ;1\n",
        "New rows\n\nb a other\nu 0 7\nu 1 8\nv 1 9\n",
        "y,b,a\n,u,0\nno,u,1\n,v,1\n",
        "b,a\nr1,u,0\nr2,u,1\nr3,v,1\n",
        "id,a,b\np,0,u\n,,\nq,1,u\n\nr,1,v\nTotal,2,\nSource: the ward\n",
        "id,a,b\n,kg,\np,0,u\nq,1,u\nr,1,v\n",
        "a,b\n0,u\na,b\n1,u\n1,v\n",
    ],
)
def test_only_the_models_columns_are_needed(fit, content):
    assert fit(XOR, "--target", "y")(content) == ["y", "no", "yes", "no"]


def test_parquet_and_workbooks(fit):
    pytest.importorskip("pyarrow")
    pytest.importorskip("python_calamine")
    predict, new = fit(XOR, "--target", "y"), pd.DataFrame({"b": list("uuv"), "a": [0, 1.0, 1]})
    new.to_excel(book := io.BytesIO(), index=False)
    assert predict(new.to_parquet()) == predict(book.getvalue()) == ["y", "no", "yes", "no"]


def test_rows_with_missing_or_unseen_values_keep_their_order(fit):
    predict = fit(XOR, "--target", "y")
    assert predict("a,b\nNA,NA\n1,u\n,\n1,u\n7,w\n")[2::2] == ["yes", "yes"]
    assert "1 of 5 rows have a value of 'b' that the model has not seen" in predict.notes
    actual = predict("id,a,b\np,,\nq,1,u\nr,,\n", "--keep", "ID")
    assert (len(actual), actual[0], actual[2]) == (4, "id,y", "q,yes")


def format_table(*pairs):
    return "x\ty\n" + "".join(f"{x}\t{y}\n" for x, y in pairs) * 5


DAYS = pd.date_range("2020-01-01", periods=40)


@pytest.mark.parametrize(
    ("training", "options", "new", "expected"),
    [
        ([("01", "p"), ("1", "q")], ["--categorical", "x"], "01\n1", "pq"),
        ([("01", "p"), ("2", "q"), ("many", "r")], [], "1.0\n02", "pq"),
        ([("TRUE", "p"), ("FALSE", "q")], [], "false\nTrue", "qp"),
        ([("TRUE", "p"), ("FALSE", "q"), ("", "r")], [], "FALSE\n\nTRUE", "qrp"),
        ([("NA", "p"), ("-", "q"), ("EU", "r")], ["--na-values", "-"], "NA\n-", "pq"),
        ([(i + 0.5, "pq"[i >= 20]) for i in range(40)], [], "3,25\n1.030,5", "pq"),
        ([(day.date(), "pq"[day.day > 20 or day.month > 1]) for day in DAYS], [], "30.1.2020", "q"),
        ([(10**22, "p"), (10**22 + 1, "q")], [], f"{10**22 + 1}\n{10**22}", "qp"),
        ([("Yes", "p"), ("yes", "p"), ("no", "q"), ("", "r")], [], "YES\nNo\nnull", "pqr"),
        ([("AA", "p"), ("aa", "q")], [], "aa\nAA", "qp"),
        ([("A", "p"), ("B", "q"), ("-", "r")], [], "-", "r"),
        ([("+", "p"), ("-", "q"), ("", "r")], [], "-", "q"),
        ([(1, "p"), (2, "q"), ("", "r")], [], "#REF!\n-\n2", "rrq"),
        ([(f"{i}.5 kg", "pq"[i >= 20]) for i in range(40)], [], "3 kg\n35\n31kg", "pqq"),
        ([(f"{i // 2}:{i % 2 * 3}0", "pq"[i >= 20]) for i in range(40)], [], "2:05 PM\n2:05", "qp"),
        ([(f"{day:%d/%m/%Y}", "pq"[day > DAYS[19]]) for day in DAYS], [], "01/02/2020", "q"),
        ([(2**53, "p"), (2**53 + 1, "q"), ("", "r")], [], f"{2**53 + 1}\nNA\n{2**53}", "qrp"),
        ([(1, "p"), (4, "q")], [], "1\n1\n1\n1\n4", "ppppq"),
        ([("é", "p"), ("e", "q")], [], "e\u0301\ne", "pq"),
    ],
)
def test_new_rows_are_parsed_like_the_training_column(fit, training, options, new, expected):
    predict = fit(format_table(*training), "--target", "y", "-k", 1, *options)
    assert predict(f"x\n{new}\n") == ["y", *expected]


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ("x\n1\n<5\n", "line 3: '<5'"),
        ("x\n1,234\n", "thousands"),
        ("x\n5 lb\n", "the unit"),
        ("xx,z\n1,2\n", "mean 'xx'"),
    ],
)
def test_ambiguous_numbers_are_rejected(fit, new, message):
    predict = fit(format_table(*((i + 0.5, i >= 20) for i in range(40))), "--target", "y")
    with pytest.raises(ValueError, match=message):
        predict(new)


@pytest.mark.parametrize("step", [24, 50, 50.5])
def test_ambiguous_thousands_separator_is_rejected(fit, step):
    predict = fit(format_table(*((i * step, "pq"[i >= 20]) for i in range(40))), "--target", "y")
    for rows in "0;2.500\n1;74", "0;2.500", "0;2.500\n1;74,5", "0;2.500 €\n1;74 €":
        with pytest.raises(ValueError, match=r"line 2: '2\.500.* thousands separator"):
            predict(f"c;x\n{rows}\n")
    assert predict("c;x\n0;2.500\n1;74.5\n") == predict("c,x\n0,2.500\n1,74\n") == ["y", "p", "p"]
    assert predict("c;x\n0;2.500\n1;2.500,5\n") == ["y", "q", "q"]


def test_points_are_decimal_in_a_column_of_small_numbers(fit):
    predict = fit(format_table(*((i / 8, "pq"[i >= 20]) for i in range(40))), "--target", "y")
    assert predict("c;x\n0;1.125\n1;4\n") == ["y", "p", "q"]


@pytest.mark.parametrize("labels", ["01 02", "-1 +1", "1.0 2.0", "0,5 1,5", "5% 10%"])
def test_labels_keep_their_literal_form(fit, labels):
    low, high = labels.split()
    predict = fit(format_table((0, low), (1, high)) + "1\tNA\n", "--target", "y")
    assert predict("x\n1\n0\n") == ["y", high, low]
    assert predict("x\n1\n", "--probabilities")[0] == f"y,P({low}),P({high})"


def test_column_names_differing_in_case_are_not_confused(fit):
    predict = fit(XOR.replace(",b,", ",A,"), "--target", "y")
    with pytest.raises(ValueError, match="needs the column 'A'"):
        predict("a,noise\n0,1\n")


def test_split_sequences(fit):
    rows = "".join(f"{i:03b},{i % 2 * 2.5 + i // 4}\n" for i in range(8))
    predict = fit("seq,y\n" + rows * 5, "--target", "y", "--split", "seq", "-k", 2)
    assert predict("seq\n001\n'110'\n") == ["y", "2.5", "1"]
    with pytest.raises(ValueError, match="1 sites, but the model was fitted on 3"):
        predict("seq\n1\n")


def test_no_header_with_and_without_the_target(fit):
    rows = "".join(f"{'pq'[i % 2]},{i // 2 % 2},{i % 2}\n" for i in range(40))
    predict = fit(rows, "--target", 1, "--no-header")
    assert predict("p,0,1\nq,1,0\n")[1:] == predict("0,1\n1,0\n", "--no-header")[1:] == ["q", "p"]
    with pytest.raises(ValueError, match="3 columns"):
        predict("0,1,1,1\n")


def test_a_model_of_no_columns(fit):
    predict = fit("a,y\n" + "0,p\n1,p\n0,q\n1,q\n0,p\n1,p\n", "--target", "y")
    assert predict("a\n0\n1\n") == ["y", "p", "p"]


def test_csv_output_escapes_formulas(fit):
    predict = fit("x,@y\n" + "0,=1+1\n1,a;=b\n" * 9, "--target", "@y")
    header, *rows = predict("x,id\n0,-a\n1,\n", "--keep", "id", "--probabilities")
    assert header == "id,'@y,P(=1+1),P(a;=b)"
    assert rows == ["'-a,'=1+1,0.95,0.05", ",a;=b,0.05,0.95"]
    assert fit(format_table((0, -1), (1, 1)), "--target", "y")("x\n0\n") == ["y", "-1"]


@pytest.mark.parametrize("estimator", ["JuntaRegressor", "LowDegreeRegressor"])
def test_a_model_from_python(cli, tmp_path, estimator):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"t": rng.choice(["01", "1"], 80), "r": rng.random(80), "s": [0, 1] * 40})
    model = getattr(juntas, estimator)().fit(X, (X["t"] == "01") * 3 + X["r"] + X["s"])
    model.save(tmp_path / "model.json")
    actual = make_predictor(cli, tmp_path / "model.json")(X.iloc[:, ::-1].to_csv(index=False))
    assert list(map(float, actual[1:])) == pytest.approx(model.predict(X))


def test_truncated_model_is_rejected(fit, tmp_path):
    predict, path = fit(XOR, "--target", "y"), tmp_path / "model.json"
    path.write_text(path.read_text()[:-30])
    with pytest.raises(ValueError, match=r"model\.json"):
        predict(XOR)


def test_fit_prints_rules_and_predict_runs_in_a_new_process(cli, tmp_path):
    (path := tmp_path / "xor.csv").write_text(XOR)
    _, out, _ = cli("fit", path, "--target", "y", "-o", tmp_path / "m.json", "--format", "json")
    assert "if a = 0 and b = v then yes" in json.loads(out)["rules"]
    command = [sys.executable, "-m", "juntas", "predict", "m.json", "-", "-o", "out.csv"]
    subprocess.run(command, input=XOR, text=True, check=True, cwd=tmp_path)
    labels = [line.rpartition(",")[2] for line in XOR.splitlines()]
    assert (tmp_path / "out.csv").read_text().splitlines() == labels


@pytest.mark.parametrize(("u", "v"), ["01", "AC"])
def test_names_that_are_also_values(fit, u, v):
    rows = "".join(f"{a},{b},{a == b}\n" for a in (u, v) for b in (u, v))
    predict = fit(f"{u},{v},y\n" + rows * 9, "--target", "y")
    assert predict(f"{u},{v}\n{v},{u}\n{u},{u}\n") == ["y", "False", "True"]


@pytest.mark.parametrize(
    "values", [np.random.default_rng(0).normal(size=12), pd.array([2**53, 2**53 + 1, None])]
)
@pytest.mark.parametrize("format", ["to_parquet", "to_csv"])
def test_numbers_are_exact(cli, tmp_path, values, format):
    pytest.importorskip("pyarrow")
    frame = pd.DataFrame({"x": values, "y": list("pqr") * (len(values) // 3)})
    frame = pd.concat([frame] * 20, ignore_index=True)
    getattr(frame, format)(path := tmp_path / "train")
    cli("fit", path, "--target", "y", "-k", 1, "-o", tmp_path / "model.json")
    assert (
        make_predictor(cli, tmp_path / "model.json")(path.read_bytes())[1:] == frame["y"].tolist()
    )


def test_input_schema_omits_rare_strings(tmp_path):
    names = [f"p{i}@example.org" for i in range(50)] + ["nobody"] * 50
    (path := tmp_path / "train").write_text("x,y\n" + "".join(f"{name},1\n" for name in names))
    recipe = juntas.files.read_table(path, "y").recipe(["x"])
    assert "@example" not in json.dumps(recipe)
    X, _, notes = juntas.files.read_features(path, recipe)
    assert (X["x"].tolist(), notes) == (names, [])


@pytest.mark.parametrize("name", ["case", "codes", "units"])
def test_a_model_of_version_1_keeps_its_values(cli, name):
    """These were fitted when Yes and yes, a dash and 5 kg were all labels."""
    directory = Path(__file__).parents[1] / "saved" / "recipes-v1"
    _, out, _ = cli("predict", directory / f"{name}.json", directory / "table.csv")
    assert out.split() == ["y", *"pqrs" * 5]
