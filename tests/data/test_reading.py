import gzip
import sys

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

from samefold.core.errors import InputError, SetupError
from samefold.io.reading import ReadOptions, as_table, match_columns, read_table

CLEAN = "age,site,smoker,Y\n51.5,Zürich,TRUE,1\n-0.25,Oslo,FALSE,NA\n47,Oslo,TRUE,0\n"
TABLE = {
    "age": [51.5, -0.25, 47],
    "site": ["Zürich", "Oslo", "Oslo"],
    "smoker": [True, False, True],
    "Y": [1, None, 0],
}
LINES = CLEAN.splitlines()


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", expected=(), **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, ReadOptions(**options), expected=expected).to_pydict()

    return read


SAME_TABLE = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "semicolons and decimal points": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark and Windows line ends": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title": "Cohort, second export\n\n" + CLEAN,
    "padded title": "Cohort,,,\n,,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n", 2) + "  \n,,,\n",
    "spaces around cells": CLEAN.replace(",", " , "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "write.csv": "\n".join(f'"{row or ""}",{line}' for row, line in enumerate(LINES)),
    "write.table": "\n".join(
        f'"{row}" ' * bool(row) + line.replace(",", " ") for row, line in enumerate(LINES)
    ),
    "dot for missing": CLEAN.replace("NA", "."),
    "booleans in any case": CLEAN.replace("TRUE", "True", 1).replace("FALSE", "false"),
    "typographic minus and loose accent": CLEAN.replace("-", "−").replace("ü", "u\u0308"),
}


@pytest.mark.parametrize("form", SAME_TABLE)
@pytest.mark.parametrize("expected", [(), ("AGE", "y")])
def test_a_file_as_people_have_it_reads_as_the_clean_one(read, form, expected):
    assert read(SAME_TABLE[form], expected=expected) == TABLE


def test_settings_decide_what_a_file_leaves_open(read):
    groups = "before,before,before,after\n" + CLEAN
    assert read(groups, header=2) == read(groups, expected=["age", "Y"]) == TABLE
    assert read(CLEAN.encode("cp1252"), encoding="cp1252") == TABLE
    assert read(CLEAN.replace(",", ":"), separator=":") == TABLE
    assert read(gzip.compress(CLEAN.encode()), "data.CSV.gz") == TABLE
    assert read(CLEAN.replace("NA", "n/a"), missing=["n/a"]) == TABLE
    assert read(CLEAN.replace("NA", "-99.0"), missing=[-99]) == TABLE
    assert read('x\n"1,234"\n5\n', thousands=",") == {"x": [1234, 5]}
    assert read('x\n"1,234"\n5\n', decimal=",") == {"x": [1.234, 5]}
    assert read("x;y\n1.234,5;1\n2.000;2\n", thousands=".")["x"] == [1234.5, 2000]
    assert read("stage\n1\n2\n3a\n", text=["Stage"]) == {"stage": ["1", "2", "3a"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("47", "<0.5"), r"'age' holds numbers, but also '<0\.5' in row 4.*`missing`.*`text`"),
        ("Title\n\n" + CLEAN.replace("NA", "n/a"), r"'Y' holds numbers, but also 'n/a' in row 5"),
        (CLEAN.replace("47", '"1,234"'), r"'1,234' in row 4.*`decimal`.*`thousands`"),
        ("x;y\n1.234;1\n2.000;2\n", r"'1\.234', '2\.000' in rows 2, 3.*`decimal`"),
        ("x\n12%\n15%\n", r"'12%', '15%' in rows 2, 3"),
        ("y\n0\n1\n" + "lost\n" * 20, r"'lost' in rows 4, 5"),
        (CLEAN.replace("FALSE", "?"), r"'smoker' holds TRUE and FALSE, but also '\?' in row 3"),
        (CLEAN.replace("Y\n", "Y\nyears,name,y/n,died\n"), r"row 2 has text, such as 'years'.*`header`"),
        (CLEAN + "50,Oslo\n", r"row 5 has 2 cells"),
        ("id,x\n1,0,5\n2,1,5\n", r"row 2 has 3 cells"),
        (CLEAN.replace("Zürich", '"Zürich'), r"row 2 cannot be split"),
        ("1,2.5\n3,4\n", r"row 1 holds numbers, with no column names"),
        ("x,x\n1,2\n", r"more than one column named 'x'"),
        ("id\n007\n7\n", r"both '007' and '7'.*`text`"),
        (CLEAN.encode("cp1252"), r"not utf-8 text.*`encoding`"),
        ("g,x,y\na,1,2\nb,1,2\nc,1,2\nTotal,3,6\n", r"row 5 holds the totals of 'x', 'y'"),
        (LINES[0], r"no data below"),
        ("", r"empty"),
    ],
)
def test_an_ambiguous_file_is_refused_with_the_place_and_the_setting(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_categories_with_digits_are_text_and_faults_in_unused_columns_do_not_matter(read):
    assert read("age,day\n<65,2020-01-31\n>=65,2020-02-01\n")["age"] == ["<65", ">=65"]
    table = read("x,lab,note,note\n1,2,a,b\n2,<1,c,d\n", expected=["x"])
    assert (table["x"], table["lab"]) == ([1, 2], ["2", "<1"])


@pytest.mark.parametrize("start", [2**53, 10**25])
def test_long_identifiers_stay_distinct(read, start):
    assert read(f"id\n{start}\n{start + 1}\nNA\n") == {"id": [str(start), str(start + 1), None]}


@given(st.lists(st.floats(allow_nan=False), min_size=1))
def test_doubles_keep_every_bit(tmp_path, values):
    (tmp_path / "x.csv").write_text("x\n" + "\n".join(map(repr, values)))
    assert read_table(tmp_path / "x.csv")["x"].to_numpy().tobytes() == np.array(values).tobytes()


WRITERS = {
    "parquet": pd.DataFrame.to_parquet,
    "feather": pd.DataFrame.to_feather,
    "xlsx": pd.DataFrame.to_excel,
    "dta": lambda frame, path: frame.to_stata(path, write_index=False, version=118),
    "sav": lambda frame, path: pyreadstat.write_sav(frame, str(path)),
    "xpt": lambda frame, path: pyreadstat.write_xport(frame, str(path)),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_each_format_gives_the_same_table_and_the_same_refusals(tmp_path, suffix):
    path = tmp_path / f"data.{suffix}"
    WRITERS[suffix](pd.DataFrame(TABLE), path)
    assert read_table(path).to_pydict() == TABLE
    WRITERS[suffix](pd.DataFrame({"n": [1, 2, 3], "lab": ["1.5", "2", "<1"]}), path)
    with pytest.raises(InputError, match="'lab' holds numbers, but also '<1'"):
        read_table(path)
    path.write_text(CLEAN)
    with pytest.raises(InputError, match=f"cannot be read as a .{suffix} file"):
        read_table(path)


@pytest.mark.r
def test_rds_as_r_writes_it(tmp_path, r_environment):
    code = f"""x <- data.frame(age = c(51.5, -0.25, 47), site = factor(c("Zürich", "Oslo", "Oslo")),
        smoker = c(TRUE, FALSE, TRUE), Y = c(1L, NA, 0L), row.names = letters[1:3]);
        class(x) <- c("tbl_df", "data.frame"); saveRDS(x, "{tmp_path}/x.rds"); saveRDS(1:3, "{tmp_path}/y.rds")"""
    assert r_environment.execute("Rscript", ["-e", code]).returncode == 0
    assert read_table(tmp_path / "x.rds").to_pydict() == TABLE
    with pytest.raises(InputError, match="not a data frame"):
        read_table(tmp_path / "y.rds")


def test_the_sheet_is_found_by_its_columns_or_asked_for(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    book.active.append(["Notes"])
    sheet = book.create_sheet("Cohort")
    for row in [["A title"], [], list(TABLE), *zip(*TABLE.values(), strict=True)]:
        sheet.append(row)
    book.save(path)
    assert read_table(path, expected=["age"]).to_pydict() == TABLE
    with pytest.raises(InputError, match="'Sheet', 'Cohort'. Set `sheet`"):  # noqa: RUF043
        read_table(path)
    with pytest.raises(InputError, match="Did you mean 'Cohort'"):
        read_table(path, ReadOptions(sheet="cohort"))


def test_a_missing_extra_or_an_unknown_kind_says_what_to_do(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(SetupError, match=r"samefold\[formats\]"):
        read("", "data.dta")
    with pytest.raises(InputError, match=r"Save it as one of .*\.xlsx"):
        read("", "data.xls")


@pytest.mark.parametrize("library", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_of_every_library_give_the_same_simple_types(library):
    table = as_table(
        library(TABLE | {"x": np.array([0.5, np.nan, 1], np.float32), "id": 2**60 + np.arange(3)})
    )
    assert table.to_pydict() == TABLE | {"x": [0.5, None, 1], "id": [str(2**60 + k) for k in range(3)]}
    assert set(table.schema.types) <= {pa.int64(), pa.float64(), pa.bool_(), pa.string()}


def test_categorical_and_nullable_columns():
    frame = pd.DataFrame(
        {"g": pd.Categorical([2, None, 1]), "n": pd.array([1, None, 3], "Int8")}, index=[7, 8, 9]
    )
    assert as_table(frame, expected=["g"]).to_pydict() == {"g": ["2", None, "1"], "n": [1, None, 3]}
    assert as_table(pl.DataFrame({"g": ["b", None]}, {"g": pl.Categorical})).to_pydict() == {"g": ["b", None]}


def test_unusable_frames_are_refused_only_where_they_are_used():
    frame = pd.DataFrame({"x": [1, 2, 3], "mixed": [1.5, "<1", 2], "lab": ["1", "2", "n/a"]})
    frame["nested"] = [[1], [2, 3], []]
    assert as_table(frame, expected=["x"])["x"].to_pylist() == [1, 2, 3]
    with pytest.raises(InputError, match="'nested' holds values of type list"):
        as_table(frame, expected=["nested"])
    with pytest.raises(InputError, match="'mixed' holds numbers, but also '<1' in row 2"):
        as_table(frame, expected=["mixed"])
    with pytest.raises(InputError, match="'n/a' in row 3"):
        as_table(frame, expected=["lab"])
    with pytest.raises(InputError, match="differ in length"):
        as_table({"a": [1], "b": [1, 2]})
    with pytest.raises(InputError, match="not a table"):
        as_table("data.csv")


def test_names_match_exactly_first_and_never_by_a_guess():
    present = ["Âge ", "blood.pressure", "a", "A", "L12"]
    found = match_columns(["age", "Blood Pressure", "A", "L1.2", "absent"], present)
    assert found == {"age": "Âge ", "Blood Pressure": "blood.pressure", "A": "A"}
    assert match_columns(["w", "W"], ["W"]) == {"W": "W"}
    with pytest.raises(InputError, match="could be any of"):
        match_columns(["á"], present)
    with pytest.raises(InputError, match="both mean"):
        match_columns(["age", "AGE"], present)
