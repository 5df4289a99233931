"""The expected table for every format variant."""

CLEAN = "größe,gene,dose,class\n1,AA,0.5,sick\n2,Aa,1.5,well\n,aa,0.5,well\n1,None,2,sick\n"
HEADER, *ROWS = CLEAN.splitlines()
EXPECTED = {
    "größe": [1, 2, "missing", 1],
    "gene": ["AA", "Aa", "aa", "None"],
    "dose": [0.5, 1.5, 0.5, 2],
}


def assert_equals_clean_table(table):
    assert table.X.astype(object).where(table.X.notna(), "missing").to_dict("list") == EXPECTED
    assert table.y.tolist() == ["sick", "well", "well", "sick"]


def join_lines(*parts):
    return "\n".join(parts) + "\n"


def make_table(*cells):
    return join_lines("size;class", *(f"{cell};{i % 2}" for i, cell in enumerate(cells)))
