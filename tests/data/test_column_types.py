"""One table, with a column of every type, gives one fit from every format and frame library."""

import datetime as dt
import decimal
import uuid

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

import samefold as sf
from samefold.causal.wide.prepare import Question, prepare
from samefold.core.files import shipped
from samefold.io.arrow_files import share
from samefold.io.columns import from_arrow, to_arrow
from samefold.io.reading import ReadOptions, as_table, read_table

N = 150
GRADES = ["none", "mild", "severe"]
COVARIATES = ["real", "whole", "large", "flag", "text", "grade", "date", "moment", "wait", "span"]
NODES = sf.Nodes(baseline=COVARIATES, treatment="A", outcome="Y", fill=COVARIATES)
OPTIONS = ReadOptions(missing=["Unknown", -99])


def random_table(seed):
    """The typed table, and the plain numbers that R's models would make of it."""
    draw = np.random.default_rng(seed)
    plain = pd.DataFrame(
        {
            "real": draw.integers(-800, 800, N) / 64,
            "whole": draw.integers(0, 90, N),
            "large": draw.integers(2**32, 2**40, N),
            "flag": draw.integers(2, size=N),
            "text": draw.choice(["Zürich", "Oslo", "east side"], N),
            "grade": draw.choice(GRADES, N),
            "date": draw.integers(-9000, 20000, N),
            "moment": draw.integers(10**9, 2 * 10**9, N),
            "wait": draw.integers(1, 400_000, N),
            "span": draw.integers(1, 900, N) * 86_400,
            "A": draw.integers(2, size=N),
            "Y": draw.integers(0, 640, N) / 64,
        }
    )
    for name in ("real", "whole", "text", "grade", "date", "moment", "wait"):
        plain[name] = plain[name].mask(draw.permutation(N) < 12)
    typed = plain.assign(
        whole=plain.whole.fillna(-99).astype(int),
        flag=plain.flag == 1,
        grade=pd.Categorical(plain.grade.fillna("Unknown"), [*GRADES, "Unknown"]),
        date=pd.to_datetime(plain.date, unit="D"),
        moment=pd.to_datetime(plain.moment, unit="s"),
        wait=pd.to_timedelta(plain.wait, unit="s"),
        span=pd.to_timedelta(plain.span, unit="s"),
    )
    return typed, plain


def fitted(table):
    """The fit, and a term for each column that would show a wrong unit or origin."""
    columns, levels = from_arrow(table, COVARIATES)
    means = [np.nanmean(columns[name]) for name in COVARIATES if name not in levels]
    return [
        *sf.tmle(table, NODES, {"never": 0, "always": 1}).table[["estimate", "se"]].to_numpy().flat,
        *means,
    ]


def write_statistical(frame, path, write, origin, day, second, formats):
    """With each program's own origin, units and display formats."""
    shift = (np.datetime64("1970-01-01") - np.datetime64(origin)).astype(float) * 86_400
    times = {name: (frame[name] - pd.Timestamp(0)).dt.total_seconds() + shift for name in ("date", "moment")}
    frame = frame.assign(
        date=times["date"] / 86_400 * day, moment=times["moment"] * second, wait=frame.wait.dt.total_seconds(),
        span=frame.span.dt.total_seconds(),
        flag=1 * frame.flag, grade=frame.grade.astype(str), text=frame.text.fillna(""), large=1.0 * frame.large,
    )  # fmt: skip
    write(frame, str(path), variable_format=formats)


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "tsv": lambda frame, path: frame.to_csv(
        path, sep="\t", decimal=",", na_rep="#N/A", date_format="%d.%m.%Y %H:%M:%S"
    ),
    "parquet": pd.DataFrame.to_parquet,
    "pq": lambda frame, path: pl.from_pandas(frame).write_parquet(path),
    "arrow": lambda frame, path: pl.from_pandas(frame).write_ipc(path),
    "xlsx": lambda frame, path: write_workbook(frame, path),
    "dta": lambda frame, path: write_statistical(
        frame, path, pyreadstat.write_dta, "1960-01-01", 1, 1000, {"date": "%tdDD/NN/CCYY", "moment": "%tc"}
    ),
    "sav": lambda frame, path: write_statistical(
        frame, path, pyreadstat.write_sav, "1582-10-14", 86_400, 1,
        {"date": "EDATE10", "moment": "DATETIME20", "wait": "TIME11", "span": "DTIME14"},
    ),
    "xpt": lambda frame, path: write_statistical(
        frame, path, pyreadstat.write_xport, "1960-01-01", 1, 1,
        {"date": "YYMMDD10.", "moment": "DATETIME20.", "wait": "TIME8."},
    ),
}  # fmt: skip
LIBRARIES = {
    "pandas": lambda frame: frame,
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow-backed": lambda frame: pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "sparse": lambda frame: frame.astype(
        {name: pd.SparseDtype(frame[name].dtype) for name in ("real", "flag", "A")}
    ),
    "objects": lambda frame: frame.astype(object).assign(date=frame.date.dt.date),
    "narrow": lambda frame: frame.astype(
        {"real": "float32", "whole": "int8", "Y": "float16", "A": "category"}
    ),
    "polars": pl.from_pandas,
    "arrow": pa.table,
    "lists": lambda frame: pa.table(frame).to_pydict(),
}


def write_workbook(frame, path):
    book = openpyxl.Workbook()
    for row in [list(frame), *pa.table(frame).to_pandas(timestamp_as_object=True).itertuples(index=False)]:
        book.active.append(["#DIV/0!" if pd.isna(value) else value for value in row])
    book.save(path)


@pytest.mark.parametrize("seed", range(3))
def test_every_format_and_library_gives_the_same_fit(tmp_path, seed):
    typed, plain = random_table(seed)
    expected = pytest.approx(fitted(as_table(plain)), rel=1e-7)
    for name, convert in LIBRARIES.items():
        assert fitted(as_table(convert(typed), OPTIONS, expected=NODES.measured)) == expected, name
    for suffix, write in WRITERS.items():
        write(typed, path := tmp_path / f"table.{suffix}")
        assert fitted(read_table(path, OPTIONS, expected=NODES.measured)) == expected, suffix


R_TABLE = """d <- read.csv("plain.csv", na.strings = "", encoding = "UTF-8")
  d <- within(d, {
    real <- scale(real, FALSE, FALSE); large <- bit64::as.integer64(large); flag <- flag == 1
    whole <- structure(replace(whole, is.na(whole), 998), na_range = c(990, 999), class = "haven_labelled_spss")
    grade <- factor(replace(grade, is.na(grade), "Unknown"), c("none", "mild", "severe", "Unknown"))
    date <- as.Date(date); moment <- as.POSIXct(moment, tz = "Asia/Tokyo")
    wait <- as.difftime(wait, units = "secs"); span <- as.difftime(span, units = "secs")
  })
  d$pair <- cbind(a = d$A, b = d$Y); d$nested <- data.frame(x = d$Y); d$digits <- as.character(replace(d$A, 1, NA))
  d$listed <- as.list(d$A); d$complex <- d$Y + 1i; d$broken <- as.POSIXlt(d$moment)
  other <- data.frame(x = 1); model <- glm(A ~ Y, binomial, d[c("Y", "A")]); attr(d, "made by") <- mean
  own <- as.environment("package:stats"); d$raw <- as.raw(d$A)
  saveRDS(d, "d.rds"); saveRDS(data.table::as.data.table(d[1:12]), "table.rds")
  save(other, d, model, own, file = "d.RData")
  source("{adapter}"); parts <- unlist(lapply(names(d), function(name) exported(d[[name]], name)), FALSE)
  arrow::write_ipc_file(list2DF(parts), "d.arrow")"""


@pytest.mark.r
def test_rs_own_types(tmp_path, r_environment):
    plain = random_table(1)[1]
    plain.to_csv(tmp_path / "plain.csv", index=False)
    code = R_TABLE.replace("{adapter}", str(shipped("r_runner") / "adapters" / "data_set.R"))
    (tmp_path / "make.R").write_text(f'setwd("{tmp_path}")\n{code}')
    assert (made := r_environment.execute("Rscript", [str(tmp_path / "make.R")])).returncode == 0, made.stderr
    for name in ("table.rds", "d.arrow", "d.RData", "d.rds"):
        table = read_table(tmp_path / name, OPTIONS, expected=NODES.measured)
        assert fitted(table) == pytest.approx(fitted(as_table(plain)), rel=1e-7), name
        assert from_arrow(table, ["grade"])[1] == {"grade": tuple(GRADES)}
    assert table["pair.b"].to_pylist() == table["nested.x"].to_pylist() == plain.Y.tolist()
    assert table["digits"].to_pylist() == [None, *plain.A[1:]]
    for name, kind in {
        "pair": "matrix",
        "listed": "list",
        "complex": "complex",
        "raw": "raw",
        "broken": "POSIXlt",
    }.items():
        with pytest.raises(sf.InputError, match=f"'{name}' holds .*{kind}"):
            read_table(tmp_path / "d.rds", expected=[name])
    with pytest.raises(sf.InputError, match=r"objects 'other', 'd'\. Set `object`"):
        read_table(tmp_path / "d.RData")


def read_back(values):
    columns, levels = from_arrow(as_table({"x": values}, expected=["x"]))
    return columns["x"].tolist(), levels.get("x")


@pytest.mark.parametrize(
    ("values", "numbers", "levels"),
    [
        ([decimal.Decimal("0.1"), decimal.Decimal(2)], [0.1, 2], None),
        ([dt.time(0, 1), dt.time(1)], [60, 3600], None),
        (np.array(["1970-02", "1970-03"], "M8[M]"), [31, 59], None),
        (pd.period_range("1970-02", periods=2, freq="M"), [31, 59], None),
        (pd.to_datetime(["1970-01-02"] * 2, utc=True), [86_400] * 2, None),
        (np.array([[1.5], [2]], ">f8"), [1.5, 2], None),
        (["1.5", " 2"], [1.5, 2], None),
        (["13/01/1970", "01/02/1970"], [12, 31], None),
        (pl.Series([1, 2], dtype=pl.Int128), [1, 2], None),
        (pl.Series([[1], [2]], dtype=pl.Array(pl.Int8, 1)), [1, 2], None),
        (pa.compute.run_end_encode(pa.array([7, 7])), [7, 7], None),
        (["10", "9"], [0, 1], ("10", "9")),
        ([b"b", b"a"], [1, 0], ("a", "b")),
        (["b ", "\xa0b"], [0, 0], ("b",)),
        (pd.Categorical([10, 9]), [1, 0], ("9", "10")),
        (pd.cut([5, 15], [0, 9, 20]), [0, 1], ("(0, 9]", "(9, 20]")),
        (pl.Series(["b", "a"], dtype=pl.Enum(["b", "z", "a"])), [0, 1], ("b", "a")),
        (pl.Series(["b", "a"], dtype=pl.Categorical), [1, 0], ("a", "b")),
        (pa.array([uuid.UUID(int=1).bytes] * 2, pa.uuid()), [0, 0], (str(uuid.UUID(int=1)),)),
    ],
)
def test_rarer_types(values, numbers, levels):
    assert read_back(values) == (numbers, levels)


@pytest.mark.parametrize(
    "values",
    [
        np.array([1j, 2j]),
        [[1], [2, 3]],
        [{"a": 1}, {"a": 2}],
        [object(), object()],
        np.ones((2, 2)),
        [b"\xff", b"a"],
        pd.arrays.IntervalArray.from_breaks([0, 1, 2]),
        pl.Series([object(), 1], dtype=pl.Object),
        ["01/02/2020", "03/04/2020"],
        ["2020-01-02", "soon"],
    ],
)
def test_any_other_type_is_refused_by_name_and_only_if_it_is_used(values):
    with pytest.raises(sf.InputError, match="olumn 'x' holds"):
        read_back(values)
    assert as_table({"x": values, "y": [1, 2]}, expected=["y"])["y"].to_pylist() == [1, 2]


def test_what_a_file_declares(tmp_path):
    frame = pd.DataFrame({"n": [1, 8, 9], "single": np.float32([1, -9.9, 2]), "codes": ["1", "2", "03"]})
    path = tmp_path / "d.sav"
    pyreadstat.write_sav(
        frame, str(path), missing_ranges={"n": [9]}, variable_value_labels={"n": {8: "Refused"}}
    )
    table = read_table(path, ReadOptions(missing=["Refused", -9.9]), covariates=["codes"])
    assert table.to_pydict() == {"n": [1, None, None], "single": [1, None, 2], "codes": ["1", "2", "03"]}
    pd.DataFrame({"site": pd.Categorical([30, 4, 30]), "day": ["01/02/20"] * 3}).to_parquet(
        path := tmp_path / "d.pq"
    )
    assert from_arrow(read_table(path, ReadOptions(dates="%d/%m/%y")))[1] == {"site": ("4", "30")}
    with pytest.raises(sf.InputError, match=r"'day' holds dates.*`dates`"):
        read_table(path)
    pq.write_table(
        pa.table({"x": pa.array(["b", "a"]).dictionary_encode()}), path := tmp_path / "s-rows.parquet"
    )
    assert from_arrow(read_table(path))[1] == {"x": ("a", "b")}


def test_a_level_typed_twice_is_refused_unless_it_is_declared():
    frame = {"site": ["North", "north", "South", "South"], "A": [0, 1, 0, 1], "Y": [0.5, 1, 2, 4]}
    nodes, question = sf.Nodes(baseline=["site"], treatment="A", outcome="Y"), Question(plans={"a": 1})
    with pytest.raises(sf.InputError, match="'site' holds both 'North' and 'north'"):
        prepare(frame, nodes, question)
    assert len(prepare(frame, nodes.changed(categorical=["site"]), question).levels["site"]) == 3


def test_draws_with_different_levels_keep_one_order_in_the_shared_file(tmp_path):
    nodes = sf.Nodes(baseline=["g"], treatment="A", outcome="Y")
    draws = [["none", "severe"], ["none", "mild"], ["mild", "severe"]]
    frames = [{"g": pd.Categorical(g * 2, GRADES), "A": [0, 1, 1, 0], "Y": [0, 1, 0, 1]} for g in draws]
    shared = share(
        [prepare(frame, nodes, Question(plans={"a": 1})) for frame in frames], tmp_path / "s.arrow"
    )
    assert [list(sample.levels["g"]) for sample in shared] == draws
    assert [to_arrow(s.columns, s.levels)["g"].to_pylist() for s in shared] == [g * 2 for g in draws]
