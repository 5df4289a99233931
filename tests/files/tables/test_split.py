"""A column of sequences becomes a column for each site."""

import pytest
from clean_table import join_lines

SEQUENCES = join_lines("id,seq,raw,class", "a,{},5,x", "b,{},6,y")


@pytest.mark.parametrize("guard", ["{}", "'{}'", "'{}", '"{}"', '"=""{}"""'])
def test_split_keeps_leading_zeros(read, guard):
    table = read(SEQUENCES.format(guard.format("001"), guard.format("010")), split="SEQ")
    assert table.X.to_dict("list") == {"seq_1": [0, 0], "seq_2": [0, 1], "seq_3": [1, 0]}


def test_split_with_letters_gaps_and_more_columns(read):
    X = read(SEQUENCES.format("Aa-", "A?T"), split="seq", columns=["raw"], drop=["seq_1"]).X
    assert X.fillna("").to_dict("list") == {"seq_2": ["A", ""], "seq_3": ["-", "T"], "raw": [5, 6]}


def test_rejects_sequences_of_unequal_length(read):
    with pytest.raises(ValueError, match=r"line 3: '10' .* 2 sites.* leading zeros"):
        read(SEQUENCES.format("101", "10"), split="seq")
