import numpy as np
import openpyxl
import pandas as pd
import pytest

import vivoseg
from vivoseg.core.errors import InputError
from vivoseg.io.points import read_points
from vivoseg.io.sheets import column_named, read_sheet, read_table
from vivoseg.io.tables import write_table

EXPECTED = {"file": ["007", "Müller"], "genotype": ["-/-", "NA"], "weight": [1.25, 1200.5], "age": [3, None]}
CLEAN = "file,genotype,weight,age\n007,-/-,1.25,3\nMüller,NA,1200.5,NA\n"
GERMAN = "file;genotype;weight;age\r\n007;-/-;1,25;3\r\nMüller;NA;1.200,5;\r\n"


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "sheet.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", "\r"),
        GERMAN.encode("cp1252"),
        "sep=;\n" + GERMAN,
        "Experiment 3, March;;;\n;;;\n" + GERMAN + ";;;\n\n",
        "Exported,2024-03-01\n" + CLEAN + "Total,,1201.75,3\n",
        CLEAN.replace("age\n", "age\n,,(mg),dpf\n"),
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(content, saved):
    assert read_sheet(saved(content)).values == EXPECTED


def test_a_workbook_with_a_title_and_merged_cells(tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["My fish"],
        [],
        [None, "File", "Group", "Age"],
        [None, "a", "WT", 3],
        [None, "b", None, "4,5"],
    ):
        book.active.append(row)
    book.active.merge_cells("C4:C5")
    book.save(tmp_path / "fish.xlsx")
    table = read_table(tmp_path / "fish.xlsx")
    assert table.to_dict("list") == {"File": ["a", "b"], "Group": ["WT", "WT"], "Age": [3, 4.5]}
    assert column_named(table, "group") == "Group"


def test_one_column_of_decimal_commas(saved):
    assert read_sheet(saved("ef\n51,5\n48,25\n")).values == {"ef": [51.5, 48.25]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('a,b\nx,"1,234"\n', "thousands"),
        ("a,a\n1,2\n", "two columns"),
        ("\n", "no table"),
        ("1,2,3\n4,5,6\n", "name the"),
    ],
)
def test_what_is_ambiguous_is_refused(content, cause, saved):
    with pytest.raises(InputError, match=cause):
        read_sheet(saved(content))


def test_written_tables_come_back_and_hold_no_formulas(tmp_path):
    table = pd.DataFrame(
        {"=name": ["=1+1", 'a,"b"', "+/-"], "n": [1, -2, 3], "x": [0.1 + 0.2, np.nan, -1e-30]}
    )
    write_table(table, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text("utf-8-sig").startswith("'=name,n,x\n'=1+1,1,")
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.csv"), table, check_exact=True)


@pytest.mark.parametrize(
    "content",
    [
        "x,y,z\n4,6,2\n",
        "x_um,y_um,z_um\n2,3,4\n",
        " ,Mean,X,Y,Slice\n1,80,2,3,3\n",
        "x_px,y_px,slice\n4,6,3\n",
    ],
)
def test_points_in_pixels_or_units(content, saved):
    image = vivoseg.Image(np.zeros((4, 9, 9)), spacing=(2, 0.5, 0.5), unit="um")
    (roi,) = read_points(saved(content), image)
    assert (roi.outlines[0].tolist(), roi.slice) == ([[4, 6]], 2)
    with pytest.raises(InputError, match="x_px or x_um"):
        read_points(saved("x,y\n1.5,2.5\n"), image)


def test_full_width_digits_are_numbers(tmp_path):
    (path := tmp_path / "fish.csv").write_text("name,age\n魚１,１２．５\nfish2,3\n", encoding="utf-8")
    assert read_table(path).to_dict("list") == {"name": ["魚１", "fish2"], "age": [12.5, 3]}
