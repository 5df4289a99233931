"""ARFF attributes have their declared types."""

import pytest

from juntas.files import read_features, read_table

ARFF = """% A comment
@RELATION 'two lamps'

@attribute 'up switch' {on,'half way',NA}
@ATTRIBUTE code{01,1}
@attribute dose INTEGER
@attribute seen date "yyyy-MM-dd"
@attribute note string
@attribute lit {0,1}
@data
on,01,1.5,2020-01-31,'a, b',0
% Another
'half way',1,?,2020-02-01,é,1
NA,01,3,?,?,1
{0 on, 2 4, 3 2020-02-03, 4 x}
on,1,5,2020-02-04,x,?
"""


@pytest.fixture
def save(tmp_path):
    def save(content, name="table"):
        (tmp_path / name).write_text(content, "utf-8")
        return tmp_path / name

    return save


def test_reads_arff(save):
    table = read_table(path := save(ARFF), "LIT", max_levels=2)
    columns = table.X.astype(object).where(table.X.notna(), None).to_dict("list")
    assert [date and date.day for date in columns.pop("seen")] == [31, 1, None, 3]
    assert columns == {
        "up switch": ["on", "half way", "NA", "on"],
        "code": ["01", "1", "01", "01"],
        "dose": [1.5, None, 3, 4],
        "note": ["a, b", "é", None, "x"],
    }
    assert table.y.tolist() == ["0", "1", "1", "0"]
    new = read_features(path, table.recipe(["code", "dose"])).X
    assert new.fillna(0).to_dict("list") == {
        "code": [*columns["code"], "1"],
        "dose": [1.5, 0, 3, 4, 5],
    }


@pytest.mark.parametrize(
    ("declaration", "data", "expected"),
    [
        ("numeric", "1\tn\n2\tp", [1, 2]),
        ("real", "1,n % a comment\r\n2,p", [1, 2]),
        ("integer", "1,n,{5}\n{0 2, 1 p}, {0.5}", [1, 2]),
        ("numeric", "{}\n{0 2, 1 p}", [0, 2]),
        ("string", "'01',n\n1,p", ["01", "1"]),
        ("string", "'it\\'s 5%',n\n\"a,{b}\",p", ["it's 5%", "a,{b}"]),
        ('date "ddMMyyyy"', "01022020,n\n15012020,p", ["2020-02-01", "2020-01-15"]),
        ("date dd/MM/yyyy", "01/02/2020,n\n02/01/2020,p", ["2020-02-01", "2020-01-02"]),
        ("date", "2020-02-01T00:00:00,n\n2020-01-02T00:00:00,p", ["2020-02-01", "2020-01-02"]),
    ],
)
def test_arff_values_have_their_declared_types(save, declaration, data, expected):
    header = f"@relation r\n@attribute a {declaration}\n@attribute y {{n,p}}\n@data\n"
    table = read_table(save(header + data), "y")
    column = table.X["a"].astype(str) if declaration.startswith("date") else table.X["a"]
    assert (column.tolist(), table.y.tolist()) == (expected, ["n", "p"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (ARFF.replace("1.5", "many"), "line 11: 'dose' is 'many'; expected a number"),
        (ARFF.replace("2 4,", "9 4,"), "line 15: expected pairs of an index below 6"),
        (ARFF[:-9], "not valid ARFF: line 16"),
        (ARFF.replace("NA,01", "off,01"), "not valid ARFF.*off"),
        (ARFF.partition("@data")[0], "not valid ARFF"),
        (ARFF.partition("on,01")[0], "no rows"),
        (ARFF.replace("lit", "list"), "did you mean 'list'"),
    ],
    ids=range(7),
)
def test_rejects_invalid_arff(save, content, cause):
    with pytest.raises(ValueError, match=cause):
        read_table(save(content), "lit")


def test_arff_classes_may_differ_only_in_case(save):
    path = save("@relation r\n@attribute a real\n@attribute y {bit,bIt}\n@data\n1,bit\n2,bIt\n")
    assert read_table(path, "y").y.tolist() == ["bit", "bIt"]
