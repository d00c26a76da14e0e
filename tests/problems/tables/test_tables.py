import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ga_problems.tables import layout, read_dataset, reader

from ga_plugins import InputError

EXPECTED_INPUTS = [[1200, -0.25], [34, 1250.5], [5, 0.125]]
EXPECTED_OUTPUTS = [7.25, 8, 6]
CLEAN = "a,b,y\n1200,-0.25,7.25\n34,1250.5,8\n5,0.125,6\n"
HEADER, BODY = CLEAN.split("\n", 1)
GERMAN = "a;b;y\n1.200;-0,25;7,25\n34;1.250,5;8\n5;0,125;6\n"


def read_table_text(text, *args, encoding="utf-8", **options):
    Path("table.csv").write_bytes(text.encode(encoding))
    return read_dataset("table.csv", *args, **options)


EQUIVALENT_TABLES = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace(",", " "),
    "aligned": "   a        b     y\n1200    -0.25  7.25\n  34   1250.5     8\n   5    0.125     6",
    "aligned with words": "my id  a  b  y\nA b  1200  -.25  7.25\nC  34  1250.5  8\nD  5  .125  6",
    "spaces and decimal commas": CLEAN.replace(",", " ").replace(".", ","),
    "numpy": "# made in 2020\n# " + CLEAN.replace(",", " "),
    "markdown": "|a|b|y|\n|--:|--:|--:|\n"
    + "".join(f"|{row}|\n" for row in BODY.split()).replace(",", "|"),
    "declared": "sep=:\n" + CLEAN.replace(",", ":"),
    "german": GERMAN,
    "french": GERMAN.replace(".", "\u202f"),
    "swiss": "a;b;y\n1'200;-0.25;7.25\n34;1’250.5;8\n5;0.125;6\n",
    "american": 'a,b,y\n"1,200",(0.25),$7.25\n34,"1,250.50",8\n5,0.125,$6.00\n',
    "quoted decimal commas": 'a,b,y\n1200,"-0,25","7,25"\n34,"1250,5",8\n5,"0,125",6\n',
    "euros": "a;b;y\n1200;0,25-;7,25 €\n34;1250,5;8 €\n5;0,125;6 €\n",
    "percent": "a,b,y\n1200,−25%,7.25\n34,125050 %,8\n5,12.5%,6\n",
    "units": "a,b,y\n1200 kg,-0.25,7.25\n34 kg,1250.5,8\n5kg,0.125,6\n",
    "exponents": "a,b,y\n1.2E+03,-2.5e-1,0.725D1\n３４,1250.5,8.\n٥,.125,+6\n",
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "empty rows and columns": ",,,,\n" + "".join(f",{row},\n,,,,\n" for row in CLEAN.split()),
    "titles": "Sales 2024,,\nExported,2024,\nby,me,\n\n" + CLEAN,
    "group names and units": f"size,,result\n{HEADER}\nkg,m,s\n{BODY}",
    "footer": CLEAN + "Total,1250.375,21.25\n\nSource: a survey\nRows,3\n",
    "repeated header": CLEAN.replace("34,", HEADER + "\n34,"),
    "row numbers": ",a,b,y\n" + "".join(f"{n},{row}\n" for n, row in enumerate(BODY.split())),
    "dates": "day,a,b,y\n" + "".join(f"{n + 1}-Jan,{row}\n" for n, row in enumerate(BODY.split())),
    "line break in a text": 'n,a,b,y\n"x\nz",1200,-0.25,7.25\np;q,34,1250.5,8\nr,5,0.125,6\n',
}


@pytest.mark.parametrize("form", EQUIVALENT_TABLES)
def test_every_form_reads_as_the_clean_table(form):
    dataset = read_table_text(EQUIVALENT_TABLES[form])
    assert (dataset.inputs, dataset.output) == (["a", "b"], "y")
    assert (dataset.x.tolist(), dataset.y.tolist()) == (EXPECTED_INPUTS, EXPECTED_OUTPUTS)
    assert dataset.unknown.shape == (0, 2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_symbols_do_not_mislead_the_decoding(encoding):
    dataset = read_table_text(
        "a;y\n" + "".join(f"−{n};{n} €\n" for n in range(1, 100)), encoding=encoding
    )
    assert (dataset.x.sum(), dataset.y.sum()) == (-4950, 4950)
    assert dataset.notes == ["Read 'y' as numbers in '€'."]


def test_utf16_from_a_spreadsheet():
    assert (
        read_table_text(CLEAN.replace(",", "\t"), encoding="utf-16").x.tolist() == EXPECTED_INPUTS
    )


def test_without_a_header_columns_go_by_number():
    dataset = read_table_text(BODY, "1")
    assert (dataset.inputs, dataset.y.tolist()) == (["2", "3"], [1200, 34, 5])
    assert "no header" in dataset.notes[0]


def test_rows_to_predict_and_rows_left_out():
    dataset = read_table_text(
        "n,a,b,y\np,1,2,?\nq,3,4,5\n\nr,NA,6,7\ns,8,9,\nt,1,,?\nu,2,2,n/a\nv,7,7"
    )
    assert (dataset.x.tolist(), dataset.y.tolist()) == ([[3, 4]], [5])
    assert dataset.unknown.tolist() == [[1, 2], [8, 9], [2, 2], [7, 7]]
    assert dataset.notes == [
        "Took the last cells of line 9, which are absent, as empty.",
        "Left out the columns of text: n.",
        "Left out lines 5, 7: an input is missing.",
    ]


def test_a_total_is_detected_by_its_sums():
    dataset = read_table_text("n,a,y\np,1,2\nq,3,5\nr,4,1\ns,2,2\nYhteensä,10,10\n")
    assert dataset.y.tolist() == [2, 5, 1, 2]
    assert "line 6" in dataset.notes[-1]


def test_column_names_are_normalized_and_unselected_columns_are_not_validated():
    dataset = read_table_text(
        "Size , B,junk,Y\n1,2,3,4\n5,6,oops,8\n9,1,2,3\n", " b", ["y", "SIZE"]
    )
    assert (dataset.inputs, dataset.output) == (["Y", "Size"], "B")
    assert dataset.x.tolist() == [[4, 1], [8, 5], [3, 9]]


def test_duplicate_column_names_are_disambiguated():
    assert read_table_text("a,a,y\n1,2,3\n").inputs == ["a", "a (2)"]


def test_thousands_need_evidence():
    assert read_table_text("a;y\n1.234;2,5\n2.345;3\n").x.tolist() == [[1234], [2345]]
    assert read_table_text("a;y\n1.234;2.5\n2.345;3\n").x.tolist() == [[1.234], [2.345]]
    assert read_table_text("a,y\n1.234,2\n2.345,3\n").x.tolist() == [[1.234], [2.345]]
    assert read_table_text('a,y\n"12,34,567",2\n"2,345",3\n').x.tolist() == [[1234567], [2345]]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a;y\n7;2\n1.234;3\n", {}, "'1.234' on line 3, column 'a', may mean 1.234 or 1234"),
        ('a,y\n"1,234",2\n', {}, "may mean 1.234 or 1234"),
        ("a;b;y\n1,5;2.5;1.234\n", {}, "may mean 1.234 or 1234"),
        ("a;y\n1.5;2\n2,5;3\n3.5;4\n", {}, "'2,5' on line 3"),
        ("a,y\n1,2\nabc,3\n4,5\n#DIV/0!,6\n7,8\n", {}, "'abc' on line 3, '#DIV/0!' on line 5"),
        ("a,y\nabc,3\n4,5\n7,8\n", {}, "'abc' on line 2"),
        ("a,y\n1,2\n4,5\n7,x\n", {}, "'x' on line 4"),
        ("a,y\n1,2\n1e999,3\n4,5\n", {}, "'1e999' on line 3"),
        ("a,y\n1,2\n10²,3\n4,5\n", {}, "'10²' on line 3"),
        ("a,y\n1%,2\n5,3\n4%,5\n", {}, "'5' on line 3"),
        ("a,y\n$1,2\n€5,3\n$4,5\n", {}, "'€5' on line 3"),
        ("a,y\n1 kg,2\n500 g,3\n4 kg,5\n", {}, "'500 g' on line 3"),
        ("a,y\n1,2\n1,5,3\n4,5\n", {}, "line 3 has 3 cells, not 2"),
        ("a b y\n1 2 3\n4   6\n7 8 9\n", {}, "line 3 has 2 cells, not 3"),
        ('a,y,n\n1,2,p\n3,4,"q\n5,6,r\n7,8,s\n', {}, "line 3 opens a quote"),
        ("a,b,n\n1,2,p\n", {}, "with output. The columns of numbers are: a, b."),
        ("a,y\n1,?\n", {}, "'y', holds no numbers"),
        ("a,b,y\n1,2,\n3,4,\n", {}, "the last column, 'y', holds no numbers"),
        ("a,b,y\n#REF!,1,2\n#REF!,3,4\n", {}, "'#REF!' on line 2, '#REF!' on line 3"),
        ("a;y\n1;2\n#WERT!;#WERT!\n3;4\n", {}, "'#WERT!' on line 3"),
        ("n,y\np,1\n", {}, "no column of numbers to predict 'y'"),
        ("a,b,y\n1,,3\n,2,4\n", {}, "no row has a number in each"),
        ("price,y\n1,2\n", {"output": "prize"}, "Did you mean 'price'?"),
        ("n,a,y\np,1,2\n", {"inputs": ["n"]}, "column 'n' holds text"),
        (CLEAN, {"inputs": ["a", "Y"]}, "'y' is used twice"),
        ("", {}, "no rows of numbers"),
        (HEADER, {}, "no rows of numbers"),
        (json.dumps({"a": [1], "y": [2]}), {}, "table.csv: "),
    ],
)
def test_ambiguous_and_invalid_tables_are_rejected(text, options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_table_text(text, **options)


def test_limits(monkeypatch):
    monkeypatch.setattr(layout, "MAX_CELLS", 8)
    with pytest.raises(InputError, match="limit of 8 cells"):
        read_table_text(CLEAN)
    monkeypatch.setattr(reader, "MAX_TABLE_BYTES", 8)
    with pytest.raises(InputError, match="larger than the limit"):
        read_table_text(CLEAN)


@pytest.mark.parametrize(
    ("name", "output", "separator"),
    [
        ("winequality-red.csv", "quality", ";"),
        ("candy-data.csv", "winpercent", ","),
        ("penguins.csv", "body_mass_g", ","),
    ],
)
def test_public_tables_read_as_pandas_reads_them(data, name, output, separator):
    path = data / "tables" / name
    frame = pd.read_csv(path, sep=separator).select_dtypes("number").dropna()
    dataset = read_dataset(path, output)
    assert dataset.inputs == list(frame.columns.drop(output))
    np.testing.assert_allclose(dataset.x, frame[dataset.inputs], rtol=1e-14)
    np.testing.assert_allclose(dataset.y, frame[output], rtol=1e-14)


@pytest.mark.parametrize(
    ("name", "certified"),
    [
        ("Norris.dat", [-0.262323073774029, 1.00211681802045]),
        ("Longley.dat", [-3482258.63459582, 15.0618722713733]),
    ],
)
def test_nist_files_give_their_certified_coefficients(data, name, certified):
    dataset = read_dataset(data / "tables" / name, "y")
    fit = np.linalg.lstsq(np.column_stack([np.ones(len(dataset.y)), dataset.x]), dataset.y)[0]
    assert fit[:2] == pytest.approx(certified, rel=1e-6)


@pytest.mark.parametrize("title", ["3", "Prices in 2024 by shop", "Prices of all the shops\n3"])
def test_a_count_or_a_title_above_a_table_without_a_header_is_skipped(title):
    dataset = read_table_text(f"{title}\n{BODY.replace(',', ' ')}")
    assert (dataset.x.tolist(), dataset.y.tolist()) == (EXPECTED_INPUTS, EXPECTED_OUTPUTS)


def test_a_data_row_may_be_labelled_total():
    dataset = read_table_text("firm,a,y\nShell,1,2\nTotal,7,9\nBP,3,4\nEni,2,2\nSum,13,17\n")
    assert dataset.y.tolist() == [2, 9, 4, 2]


def test_subtotals_and_means_are_skipped():
    rows = "p,1,2\nq,3,5\nSubtotal,4,7\nr,2,2\ns,5,1\nSubtotal,7,3\n"
    assert read_table_text(f"n,a,y\nMean,2.75,2.5\n{rows}").y.tolist() == [2, 5, 2, 1]
