"""Each layout variant parses to the clean table, or raises an error that names the cause."""

import numpy as np
import pandas as pd
import pytest
from clean_table import (
    CLEAN,
    EXPECTED,
    HEADER,
    ROWS,
    assert_equals_clean_table,
    join_lines,
    make_table,
)

SPACED = CLEAN.replace("\n,", "\nNA,").replace(",", "  ")
VARIANTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "spaces": SPACED,
    "spaces under a title": "Doses by class of patient\n" + SPACED,
    "single spaces": CLEAN.replace(",", " "),
    "a word in capitals": CLEAN.replace("2,sick", "2,SICK"),
    "kilograms": CLEAN.replace("5,", "5 kg,").replace("2,s", "2kg,s"),
    "SQL's null": CLEAN.replace("\n,", "\n\\N,"),
    "a dash among numbers": CLEAN.replace("\n,", "\n-,"),
    "a label that is an error": CLEAN + "1,AA,1,#REF!\n",
    "metadata": "Outcome,class\nSite,Leeds\nYear,2020\nBy,us\nVersion,2\n" + CLEAN,
    "padded metadata": "Outcome,class,,\nSite,Leeds,,\nYear,2020,,\n" + CLEAN,
    "a codebook above": "name,a,b,c\nclass,ill,or,not\ndose,in,mg,daily\n\n" + CLEAN,
    "total": CLEAN + "Total,,4.5,4\n",
    "stray spaces": CLEAN.replace(",", " , "),
    "quoted": join_lines(*(",".join(f'"{c}"' for c in row.split(",")) for row in [HEADER, *ROWS])),
    "1 and 1.0": CLEAN.replace("1,None", "1.0,None"),
    "question mark": CLEAN.replace("\n,", "\n ? ,"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "empty rows": join_lines("", HEADER, "", *ROWS[:2], ",,,", "  ", *ROWS[2:], ""),
    "title": join_lines("Doses by class of patient,,,", "class,,,", "", HEADER, *ROWS),
    "units row": join_lines(HEADER, "cm,,mg,state", *ROWS),
    "full-width digits": CLEAN.replace("2,Aa", "\uff12,Aa"),
    "comment with the names": "# columns: size, gene, dose, class\n" + CLEAN,
    "preamble": "Outcome,class\n\n" + CLEAN,
    "numpy.savetxt": "# " + SPACED,
    "Windows-1252": CLEAN.encode("cp1252"),
    "percent": CLEAN.replace("5,", "5%,").replace("2,s", "2 %,s"),
    "accents in NFD": CLEAN.replace("ö", "o\u0308"),
    "footer": CLEAN + "\nSource: the ward\n",
    "target's case": CLEAN.replace("class", "CLASS"),
    "trailing separators": join_lines(HEADER, *(row + "," for row in ROWS)),
    "empty columns": join_lines(*(f",{row},," for row in [HEADER, *ROWS])),
    "R's write.table": join_lines(HEADER, *(f"{i * i},{row}" for i, row in enumerate(ROWS))),
    "pandas' index": join_lines("," + HEADER, *(f"{i * i},{row}" for i, row in enumerate(ROWS))),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_format_variants_parse_to_same_table(read, variant):
    assert_equals_clean_table(read(VARIANTS[variant]))


def test_counts_unlabelled_rows(read):
    table = read(join_lines(HEADER, ROWS[0], "1,AA,1,NA", *ROWS[1:]))
    assert_equals_clean_table(table)
    assert table.notes == ["Left out 1 of 5 rows for having no label, first on line 3."]


def test_renames_duplicate_and_empty_column_names(read):
    content = "a,b,b,,class\n1,2,3,4,x\n1,2,3,4,y\n"
    assert list(read(content).X) == ["a", "b (column 2)", "b (column 3)", "column 4"]
    assert list(read(content, drop=["B"]).X) == ["a", "column 4"]
    assert read(content, "b (column 3)").y.tolist() == [3, 3]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (bytes(range(256)), "not a text file"),
        (HEADER, "no rows below the header"),
        (CLEAN.replace("class", "klass"), "did you mean 'klass'"),
        ("class\nx\ny\n", "other columns"),
        ("class,a,class\n1,2,3\n", "several columns named 'class'"),
        ("a,class\n1,\n2,\n", "'class' is empty"),
        ("a,class\n1,A\n2,a\n", "line 3: the labels 'A' and 'a' differ only in letter case"),
        (CLEAN + "1,AA,1,sick.\n", "line 6: .* differ only in punctuation"),
        (make_table(*[1] * 40) + "1;oops\n", "line 42: 'oops' .* non-numeric label among numbers"),
        ("a,class\n1,0.2\n2,(0.536)\n", r"line 3: '\(0.536\)' .* may be a negative number"),
        ("a,class\n1,0.536-\n2,1.5-\n", "line 2: '0.536-' .* may be a negative number"),
        (make_table(1, 2) + "1;inf\n", "line 4: the target 'class' is infinite"),
        (CLEAN + CLEAN, "line 6: .* the header is repeated"),
        (CLEAN + "1,AA,1,5,sick\n", "line 6 has more cells than the header's 4"),
        (join_lines(HEADER, *ROWS * 10, "1,AA,1,5,sick"), "line 42"),
        (CLEAN + '1,"AA,1,sick\n', "malformed"),
        (make_table(*(f"{i} kg" for i in range(40)), "5 lb"), "line 42: '5 lb' .* the unit"),
        ("a    b    class\n" + "1    2    x\n" * 3 + "1         y\n", "line 5 has too few cells"),
        (make_table(*(f"{i} kg" for i in range(40)), 7), "line 42: '7' .* the unit"),
        (make_table(*(f"{i}:30" for i in range(40)), "1:02:03"), "'24:30' .* hours or minutes"),
        (make_table(*range(40), "<5"), "line 42: '<5' in column 'size' is not a number"),
        (make_table(*(f"{i},000.5" for i in range(40))), "line 2: '0,000.5'"),
        (make_table(*[f"{i % 12 + 1}/{i // 12 + 1}/2020" for i in range(40)] * 2), "the day or"),
        (make_table(*(f"{i * 91:,}".replace(",", ".") for i in range(40))), "1.001 .* thousands"),
        (
            join_lines(HEADER, '1,"AA,1,sick', *ROWS, '1,"AA,1,sick', *ROWS),
            "line 2: a quotation mark",
        ),
        (make_table(*range(40), "1,234"), "line 42: '1,234' .* thousands separator"),
    ],
)
def test_ambiguous_table_error_names_cause(read, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(content)


def test_drops_header_and_total_rows(read):
    table = read(
        join_lines(
            HEADER, "How big?,Which?,How much?,Ill?", "q1,q2,q3,q4", *ROWS * 25, "100,all,112.5,50"
        )
    )
    assert table.y.tolist() == ["sick", "well", "well", "sick"] * 25
    assert table.notes == ["Left out as headers, totals or comments: line 2, 3, 104."]
    assert len(read(join_lines(HEADER, *ROWS * 25, "1,AA,2,unsure")).y) == 101


def test_reads_multiline_column_name(read):
    content = '"dose\n(mg)","b\nc",class\n1,2,x\n2,2,y\n'
    assert list(read(content).X) == ["dose (mg)", "b c"]


def test_reads_wide_table(read):
    names = [f"chr1:{i}:A|G" for i in range(12_000)]
    content = join_lines(",".join([*names, "class"]), "0," * 12_000 + "x", "1," * 12_000 + "y")
    assert list(read(content).X) == names


def test_counts_na_rows_but_skips_empty_rows(read):
    table = read(join_lines(HEADER, ",,,", "NA,NA,NA,NA", *ROWS))
    assert table.notes == ["Left out 1 of 5 rows for having no label, first on line 3."]


def test_notes_singleton_class(read):
    table = read(join_lines(HEADER, *ROWS * 10, "1,AA,2,wel", *ROWS))
    assert table.notes == ["The class 'wel' has only one row, on line 42."]


@pytest.mark.parametrize("target", ["4", "last", "column 4"])
@pytest.mark.parametrize("variant", ["clean", "decimal commas", "spaces", "tabs"])
def test_reads_table_without_header(read, variant, target):
    table = read(VARIANTS[variant].replace(HEADER[:5], "# ", 1), target, header=False, drop=["2"])
    assert list(table.X) == ["column 1", "column 3"]
    assert table.X["column 3"].tolist() == EXPECTED["dose"]
    assert table.y.tolist() == ["sick", "well", "well", "sick"]


def test_selected_columns_keep_file_order(read):
    assert list(read(CLEAN, columns=["dose,GENE"]).X) == ["gene", "dose"]
    assert list(read(CLEAN, columns=["dose"], include=["gene"]).X) == ["gene", "dose"]
    with pytest.raises(ValueError, match="is the target"):
        read(CLEAN, include=["class"])


@pytest.mark.parametrize("names", [["Total"], ["Summe"], [""], ["Mean"], ["Mean", "SD", "n"]])
def test_drops_summary_rows(read, names):
    numbers = np.random.default_rng(0).normal(10, 1, (60, 3)).round(2)
    frame = pd.DataFrame(numbers, columns=["a", "b", "class"]).rename(index="S{}".format)
    how = {"Mean": "mean", "SD": "std", "n": "count"}
    summary = frame.agg([how.get(name, "sum") for name in names]).round(2).set_axis(names)
    table = read(pd.concat([frame, summary]).to_csv(index_label="sample"))
    assert table.y.tolist() == frame["class"].tolist()
    last = frame.rename(index={"S59": "Max"}).to_csv(index_label="sample")
    assert len(read(last).y) == 60


@pytest.mark.parametrize("names", [False, True])
@pytest.mark.parametrize("row", [0, 20])
def test_reads_empty_cell_between_single_spaces(read, row, names):
    rows = ['"K L" 1 0.5 x'] * 30
    rows[row] = '"K L"  0.5 y'
    rows = [f"r{i} " * names + text for i, text in enumerate(rows)]
    table = read(join_lines("seq wild dose class", *rows))
    assert (
        table.X["wild"].isna().tolist()
        == (table.y == "y").tolist()
        == [i == row for i in range(30)]
    )
    assert set(table.X["dose"]) == {0.5}


def test_reads_empty_cell_in_first_headerless_row(read):
    table = read("1  x\n1 2 y\n1 2 x\n", "last", header=False)
    assert table.X["column 2"].isna().tolist() == [True, False, False]


def test_value_equal_to_target_name_is_not_header(read):
    assert read("age,sex,y\n30,M,Y\n41,F,N\n52,F,Y\n", "y").y.tolist() == ["Y", "N", "Y"]
