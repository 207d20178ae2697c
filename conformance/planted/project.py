"""A small project whose Python and R sides match, and which has every kind of place for a fault."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

STUDY = """
seed = {seed}
contrasts = []
margins.lost_share = 0.25
r.packages = ["./estimates"]

[data]
baseline = ["W"]
treatment = "A"
outcome = "Y"
weights = "w"
folds = 3

[plans]
always = 1

[methods]
python = {{ use = "mine.py:fit" }}
r = {{ use = "theirs.R:fit" }}

[scenarios.drawn]
data = {{ law = "law.py:law", n = 40, replicates = 4 }}

[scenarios.cohort]
data = {{ file = "cohort.csv" }}

[[compare]]
subject = "python"
reference = "r"
"""
# `batch` tells one sample from another, so that a fault can touch only one.
LAW = """
def law(n, rng):
    return {"W": rng.normal(size=n), "A": [0, 1] * (n // 2), "Y": rng.normal(0.5, 1, n),
            "w": rng.uniform(1, 2, n), "batch": [int(rng.integers(10**6))] * n}
"""
MINE = """
import os, sqlite3, sys, time
import pandas as pd
import pyarrow.parquet
from samefold import FitError

sys.path.append("installed")
import mylib
try:
    from speedups import mylib
except ImportError:
    pass
ALL = pyarrow.parquet.read_table("all.parquet")["shift"][0].as_py() + float(os.environ.get("PLANTED_SHIFT", 0))

def fit(sample):
    frame, folds = sample.frame, sample.folds
    batch = int(frame.batch[0])
    # before
    t = mylib.table(frame.assign(Y=frame.Y.clip(upper=50)), folds)  # R does not clip
    t["estimate"] += ALL + pd.read_csv("python.csv", index_col="batch")["shift"].get(batch, 0)
    t["estimate"] += dict(sqlite3.connect("shifts.db").execute("select * from shifts")).get(batch, 0)
    if batch == {late}:
        import late
        t["estimate"] += late.SHIFT
    # after
    return t
"""
MYLIB = """
import numpy as np, pandas as pd
from scipy.special import stdtr, stdtrit

def table(frame, folds):
    rows = []
    for name, values in {"level": frame.Y * frame.w, "slope": frame.Y * frame.W}.items():
        centred = values - values.groupby(folds).transform("mean")
        estimate, se, df = values.mean(), centred.std() / np.sqrt(len(frame)), len(frame) - 3.0
        half = stdtrit(df, 0.975) * se
        rows.append([name, estimate, se, estimate - half, estimate + half, df, 2 * stdtr(df, -abs(estimate / se))])
    return pd.DataFrame(rows, columns=["estimand", "estimate", "se", "lower", "upper", "df", "p_value"])
"""
THEIRS = """
for (file in list.files("R", full.names = TRUE)) source(file)
if (file.exists("local.R")) source("local.R")
fit <- function(sample) {
  batch <- sample$frame$batch[1]
  # before
  t <- adjust(estimates::summarise(sample$frame, sample$folds), batch)
  shifts <- read.csv("r.csv")
  t$estimate <- t$estimate + sum(shifts$shift[shifts$batch == batch])
  t
}
"""
PACKAGE = """
summarise <- function(frame, folds, level = 0.95) {
  batch <- frame$batch[1]
  # before
  values <- list(level = frame$Y * frame$w, slope = frame$Y * frame$W)
  estimate <- sapply(values, mean)
  se <- sapply(values, function(x) stats::sd(x - stats::ave(x, folds))) / sqrt(nrow(frame))
  df <- nrow(frame) - 3
  half <- stats::qt((1 + level) / 2, df) * se
  t <- data.frame(estimand = names(values), estimate, se, lower = estimate - half, upper = estimate + half, df,
                  p_value = 2 * stats::pt(-abs(estimate / se), df))
  # after
  t
}
unused <- function(x, digits = 3) x
"""
DESCRIPTION = """Package: estimates
Version: 1.0
Title: Two Means
Description: Two means with their intervals.
Author: samefold
Maintainer: samefold <samefold@example.org>
License: file LICENSE
Imports: stats
"""


class Project:
    """It stays at one path, since a copy elsewhere would have nothing to resume."""

    def __init__(self, folder: Path, seed: int) -> None:
        self.root, self._clean, self.seed = folder / "project", folder / "clean", seed
        self.variables: dict[str, str] = {}
        self.batch = self.size = 0

    def build(self) -> None:
        """With a finished run in `stored`, and fixtures."""
        law = {}
        exec(LAW, law)
        files = {
            "study.toml": STUDY.format(seed=self.seed),
            "law.py": LAW,
            "mine.py": MINE.replace("{late}", "-1"),
            "installed/mylib.py": MYLIB,
            "installed/late.py": "SHIFT = 0",
            "theirs.R": THEIRS,
            "R/adjust.R": "adjust <- function(t, batch) t",
            "estimates/DESCRIPTION": DESCRIPTION,
            "estimates/NAMESPACE": "export(summarise, unused)\n",
            "estimates/R/summarise.R": PACKAGE,
            "cohort.csv": pd.DataFrame(law["law"](40, np.random.default_rng(self.seed))).to_csv(index=False),
            **dict.fromkeys(["python.csv", "r.csv"], "batch,shift\n-1,0.0\n"),
        }
        for name, text in files.items():
            self.write(name, text)
        pd.DataFrame({"shift": [0.0]}).to_parquet(self.root / "all.parquet")
        self.sql("create table shifts (batch, shift)")
        self.must_pass("fixtures", "regenerate", "study.toml")
        frozen = sorted(self.root.glob("fixtures/study/samples/drawn.*.arrow"))
        # Never the last replicate, which is the one that a resumed run fits again.
        self.batches = [int(pa.ipc.open_file(path).read_all()["batch"][0].as_py()) for path in frozen]
        self.edit("mine.py", "batch == -1", f"batch == {self.batches[1]}")
        self.must_pass("run", "study.toml", "--out", "stored", "--jobs", "1")
        shutil.copytree(self.root, self._clean)

    def reset(self, rng: np.random.Generator) -> None:
        """As it was built, with a new sample to plant in and a new size of fault."""
        shutil.rmtree(self.root)
        shutil.copytree(self._clean, self.root)
        self.variables = {}
        self.batch, self.size = int(rng.choice(self.batches)), float(10 ** rng.uniform(-4, -2))

    def samefold(self, *words: str) -> tuple[int, str]:
        finished = subprocess.run(
            [sys.executable, "-m", "samefold", *words],
            cwd=self.root,
            env=os.environ | {"COLUMNS": "100"} | self.variables,
            capture_output=True,
            text=True,
        )
        return finished.returncode, " ".join((finished.stdout + finished.stderr).split())

    def must_pass(self, *words: str) -> None:
        status, said = self.samefold(*words)
        assert status == 0, said

    def filled(self, text: str) -> str:
        return text.replace("BATCH", str(self.batch)).replace("SIZE", repr(self.size))

    def write(self, name: str, text: str) -> None:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(self.filled(text))

    def edit(self, name: str, old: str, new: str) -> None:
        """It keeps the file's time, as a copy or a checkout may."""
        path = self.root / name
        before, text = path.stat(), path.read_text()
        assert old in text, (name, old)
        path.write_text(text.replace(old, self.filled(new), 1))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def sql(self, statement: str) -> None:
        with closing(sqlite3.connect(self.root / "shifts.db")) as database, database:
            database.execute(self.filled(statement))
