import pickle

import pandas as pd

import juntas

TABLE = pd.DataFrame({"a": [0, 0, 1, 1], "b, c": [0, 1, 0, 1], "\x1b[2J": [0, 0, 0, 1]})
LABELS = ["no", "yes", "yes", "no"]


def test_prints_as_a_ranked_table():
    result = juntas.search(TABLE, LABELS, k=2, criterion="error", top=2)
    assert str(result).splitlines() == [
        "The best 2 of 3 subsets with k=2, by error (lower is better).",
        "4 rows in 2 classes; guessing the largest gets 2 wrong.",
        "",
        "rank   error  errors  beats chance  needs all  interacts  columns",
        "   1  0.0000       0            no         no         no  a, 'b, c'",
        "   2  0.2500       1            no         no         no  a, '\\x1b[2J'",
        "",
        "The best subset does not beat chance: noise can look as good.",
    ]
    assert repr(result) == str(result) == str(pickle.loads(pickle.dumps(result)))


def test_a_long_list_is_truncated_only_in_repr():
    result = juntas.search([[0] * 50, [1] * 50], [0, 1], k=1, top=50)
    assert "x29\n... and 20 more; print() shows them all\n" in repr(result)
    assert "x49\n" in str(result)


def test_to_frame():
    frame = juntas.search(TABLE, LABELS, k=2, criterion="error").to_frame()
    assert frame.loc[1, ["columns", "score", "gain"]].tolist() == [("a", "b, c"), 0, 0.5]
    assert frame["errors"].tolist() == [0, 1, 1]
