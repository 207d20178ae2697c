"""Each kind of fault: how it is planted, the routes that could meet it, and what must then be said.

In planted text, BATCH stands for the one sample that is touched, and SIZE for a size between 1e-4 and 1e-2.
"""

import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.stats import norm

from planted.project import MYLIB, Project

RUNS = ("fresh", "resumed")
FITTED = (*RUNS, "verify")
DIFFER = "differ|stale"


@dataclass(frozen=True)
class Kind:
    group: str
    name: str
    says: str  # a pattern, so that a plant that merely breaks the project does not count as caught
    routes: tuple[str, ...]
    plant: Callable[[Project], None] = lambda project: None
    # The edit to the R package's source that is the same fault, for `audit`.
    in_package: tuple[str, str] | None = None
    # For `judge`: the change to the planted run's table.
    in_table: Callable[[pd.DataFrame], pd.DataFrame] = lambda table: table
    options: tuple[str, ...] = ()


def _insert(project: Project, file: str, where: str, line: str) -> None:
    project.edit(file, f"# {where}", line)


def _one_sample(group: str, name: str, says: str, where: str, python: str, r: str) -> Kind:
    """A line that runs on one sample: in the Python method, or for an audit in the R package."""

    def plant(project: Project) -> None:
        _insert(project, "mine.py", where, f"if batch == BATCH: {python}")

    package = (f"# {where}", f"if (batch == BATCH) {{ {r} }}")
    return Kind(group, name, f"{says}|Drift", (*FITTED, "judge", "audit"), plant, package)


def _returned(name: str, says: str, python: str, r: str) -> Kind:
    return _one_sample("returned quantities", name, says, "after", python, r)


def _scaled(name: str, column: str, factor: str, says: str) -> Kind:
    return _returned(
        name, says, f"t.loc[1, '{column}'] *= {factor}", f"t${column}[2] <- t${column}[2] * ({factor})"
    )


def _shifted(name: str, column: str, shift: str, says: str) -> Kind:
    return _returned(
        name, says, f"t.loc[1, '{column}'] += {shift}", f"t${column}[2] <- t${column}[2] + {shift}"
    )


def _edited(group: str, name: str, file: str, old: str, new: str, says: str = DIFFER) -> Kind:
    return Kind(group, name, says, FITTED, lambda project: project.edit(file, old, new))


def _added(group: str, name: str, file: str, text: str) -> Kind:
    return Kind(group, name, DIFFER, FITTED, lambda project: project.write(file, text))


def _both(name: str, python: str, r: str, says: str, when: str = "batch == BATCH") -> Kind:
    def plant(project: Project) -> None:
        _insert(project, "mine.py", "before", f"if {when}: {python}")
        _insert(project, "theirs.R", "before", f"if ({when}) {r}")

    return Kind("lost fits", name, f"{says}|stale", (*FITTED, "judge"), plant)


def _table(name: str, says: str, change: Callable[[pd.DataFrame], pd.DataFrame], *options: str) -> Kind:
    return Kind("results tables", name, says, ("judge",), in_table=change, options=options)


def _stored(name: str, says: str, plant: Callable[[Project], None]) -> Kind:
    return Kind("stored files", name, says, ("verify",), plant)


WRONG_LIBRARY = MYLIB.replace("values.mean(),", "values.mean() + SIZE * (frame.batch[0] == BATCH),")
WRONG_ADJUST = "adjust <- function(t, batch) transform(t, se = se + SIZE * (batch == BATCH))"
NO_ANSWER = 'stop(errorCondition("none", class = "FitError"))'


def _other_copy(file: str, text: str) -> Callable[[Project], None]:
    def plant(project: Project) -> None:
        project.write(f"elsewhere/{file}", text)
        project.variables["PYTHONPATH"] = str(project.root / "elsewhere")

    return plant


def _two_releases(project: Project) -> None:
    project.write("newer/mylib.py", WRONG_LIBRARY)
    project.write(
        "either.py",
        "import sys\ndef fit(sample, path):\n    sys.path.insert(0, path)\n    import mylib\n"
        "    return mylib.table(sample.frame, sample.folds)",
    )
    methods = "".join(
        f'{name} = {{ use = "either.py:fit", arguments.path = "{name}" }}\n'
        for name in ("installed", "newer")
    )
    project.edit("study.toml", "[methods]\n", f"[methods]\n{methods}")
    project.edit(
        "study.toml", "[[compare]]", '[[compare]]\nsubject = "newer"\nreference = "installed"\n[[compare]]'
    )


def _outlier(project: Project) -> None:
    cohort = pd.read_csv(project.root / "cohort.csv")
    cohort.loc[7, "Y"] = 51
    cohort.to_csv(project.root / "cohort.csv", index=False)


def _no_scenario(project: Project) -> None:
    project.edit("study.toml", "[scenarios.cohort]", '[scenarios.cohort]\nmethods = ["r"]')


def _never_answers(project: Project) -> None:
    project.write("broken.py", "def fit(sample): return 1 / 0")
    project.edit("study.toml", "[methods]\n", '[methods]\nbroken = { use = "broken.py:fit" }\n')
    project.edit("study.toml", "contrasts", 'policy = "reporting"\ncontrasts')


def _hangs(project: Project) -> None:
    _insert(project, "mine.py", "before", "if batch == BATCH: time.sleep(600)")
    project.edit("study.toml", '"mine.py:fit"', '"mine.py:fit", time_limit = 10')


def _forged_fit(project: Project) -> None:
    """A run that failed, whose wrong fits are then overwritten with those of the run that passed."""
    fits = project.root / "stored" / "fits"
    passed = set(fits.glob("*.arrow"))
    project.edit("python.csv", "-1,0.0", "BATCH,SIZE")
    project.samefold("run", "study.toml", "--out", "stored", "--jobs", "1")
    for piece in set(fits.glob("*.arrow")) - passed:
        shutil.copy(min(passed), piece)


def _lost_lists(project: Project) -> None:
    for piece in (project.root / "stored" / "fits").glob("*.json"):
        piece.unlink()
    project.edit("python.csv", "-1,0.0", "BATCH,SIZE")


def _forged_verdict(project: Project) -> None:
    project.edit("python.csv", "-1,0.0", "BATCH,SIZE")
    project.samefold("run", "study.toml", "--out", "stored", "--jobs", "1")
    project.edit("stored/manifest.json", '"passed": false', '"passed": true')


def _other_rows(project: Project) -> None:
    path = project.root / "fixtures/study/samples/drawn.0.arrow"
    table = pa.ipc.open_file(path.read_bytes()).read_all()
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table.slice(1))


def _half_written(project: Project) -> None:
    manifest = json.loads((project.root / "manifest.json").read_text())
    project.write("manifest.json", json.dumps(manifest | {"writing": ["fixtures/study/results.jsonl"]}))


def _wider(table: pd.DataFrame, lower: str, upper: str) -> pd.DataFrame:
    table = table.assign(upper=table.upper + 0.1 * table.se * (table.method == "python"))
    return table.rename(columns={"lower": lower, "upper": upper})


def _simulated(table: pd.DataFrame, **python: object) -> pd.DataFrame:
    """400 well-behaved replicates, with the columns of the Python side changed."""
    z = pd.Series(norm.ppf((np.arange(400) + 0.5) / 400))
    columns = {"replicate": z.index, "estimand": "x", "truth": 0.0, "estimate": z, "se": 1.0}
    r = pd.DataFrame(columns | {"lower": z - 1.96, "upper": z + 1.96, "method": "r"})
    return pd.concat([r, r.assign(method="python", **python)])


def both_lose(status: str, count: int = 1) -> Callable[[pd.DataFrame], pd.DataFrame]:
    return lambda table: _simulated(table).assign(
        status=lambda t: np.where(t.replicate < count, status, "ok")
    )


KINDS = [
    _shifted("an estimate", "estimate", "SIZE", "estimates differ"),
    _scaled("an estimate's sign", "estimate", "-1", "estimates differ"),
    _scaled("a standard error", "se", "1 + SIZE", "standard errors differ"),
    _shifted("a lower limit", "lower", "-SIZE", "intervals differ"),
    _shifted("an upper limit", "upper", "SIZE", "intervals differ"),
    _scaled("a halved p-value", "p_value", "0.5", "p-values differ"),
    _shifted("one more degree of freedom", "df", "1", "degrees of freedom differ"),
    _returned(
        "a missing p-value", "p-values are missing", "t.loc[1, 'p_value'] = None", "t$p_value[2] <- NA"
    ),
    _returned(
        "swapped estimands", "differ", "t['estimand'] = ['slope', 'level']", "t$estimand <- rev(t$estimand)"
    ),
    _returned("an estimand absent once", "the subject failed", "t = t[:1]", "t <- t[1, ]"),
    Kind(
        "returned quantities",
        "an estimand never returned",
        "no counterpart of slope|Drift",
        (*FITTED, "judge", "audit"),
        lambda project: _insert(project, "mine.py", "after", "t = t[:1]"),
        ("# after", "t <- t[1, ]"),
    ),
    _edited(
        "returned quantities",
        "wrong limits under broom's names",
        "mine.py",
        "# after",
        "t = t.assign(upper=t.upper + SIZE).rename(columns={'lower': 'conf.low', 'upper': 'conf.high'})",
    ),
    Kind(
        "returned quantities",
        "a scenario never run",
        "scenario cohort|not run in",
        (*FITTED, "judge"),
        _no_scenario,
    ),
    _one_sample(
        "data",
        "a dropped row",
        "differ",
        "before",
        "frame, folds = frame[:-1], folds[:-1]",
        "frame <- frame[-1, ]; folds <- folds[-1]",
    ),
    _one_sample("data", "ignored weights", "differ", "before", "frame = frame.assign(w=1)", "frame$w <- 1"),
    _one_sample(
        "data", "rounded values", "differ", "before", "frame = frame.round(2)", "frame <- round(frame, 2)"
    ),
    Kind("data", "an edited data file, on which the sides part", DIFFER, FITTED, _outlier),
    Kind(
        "data",
        "an edited law, on which the sides part",
        DIFFER,
        RUNS,
        lambda project: project.edit("law.py", "normal(0.5, 1,", "normal(0.5, 99,"),
    ),
    _one_sample(
        "folds",
        "folds of its own",
        "standard errors, intervals and p-values differ",
        "before",
        "folds = frame.index.to_numpy() % 3",
        "folds <- seq_along(folds) %% 3",
    ),
    _one_sample(
        "folds",
        "one row in another fold",
        "standard errors, intervals and p-values differ",
        "before",
        "folds[0] = folds[0] % 3 + 1",
        "folds[1] <- folds[1] %% 3 + 1",
    ),
    _one_sample(
        "folds",
        "no folds",
        "standard errors, intervals and p-values differ",
        "before",
        "folds = folds * 0",
        "folds <- folds * 0",
    ),
    _edited(
        "code",
        "an edit to the R plug-in",
        "theirs.R",
        "\n  t\n",
        "\n  t$se <- t$se + SIZE * (batch == BATCH)\n  t\n",
    ),
    Kind(
        "code",
        "an edit to an R package, under the same version",
        f"{DIFFER}|Drift",
        (*FITTED, "audit"),
        lambda project: project.edit(
            "estimates/R/summarise.R", "# after", "t$se <- t$se + SIZE * (batch == BATCH)"
        ),
        ("# after", "t$se <- t$se + SIZE * (batch == BATCH)"),
    ),
    Kind(
        "code",
        "a changed default of a function that no fit calls",
        "default was 3",
        ("audit",),
        in_package=("digits = 3", "digits = 4"),
    ),
    Kind(
        "code",
        "a new warning",
        "R warned",
        ("audit",),
        in_package=("# after", "if (batch == BATCH) warning('new')"),
    ),
    _added("imported files", "an edited module", "installed/mylib.py", WRONG_LIBRARY),
    _added("imported files", "a new module that shadows another", "mylib.py", WRONG_LIBRARY),
    _added("imported files", "an optional module that is now there", "speedups/mylib.py", WRONG_LIBRARY),
    _added("imported files", "an edited module that one sample imports", "installed/late.py", "SHIFT = SIZE"),
    _added(
        "imported files", "a new module that shadows one that one sample imports", "late.py", "SHIFT = SIZE"
    ),
    _added("imported files", "an edited R file that is sourced", "R/adjust.R", WRONG_ADJUST),
    _added("imported files", "a new file in a sourced folder", "R/newer.R", WRONG_ADJUST),
    _added("imported files", "an optional R file that is now there", "local.R", WRONG_ADJUST),
    _edited("opened files", "a table that Python reads", "python.csv", "-1,0.0", "BATCH,SIZE"),
    _edited("opened files", "a table that R reads", "r.csv", "-1,0.0", "BATCH,SIZE"),
    Kind(
        "opened files",
        "a database",
        DIFFER,
        FITTED,
        lambda project: project.sql("insert into shifts values (BATCH, SIZE)"),
    ),
    Kind(
        "opened files",
        "a file that compiled code reads unseen",
        DIFFER,
        FITTED,
        lambda project: pd.DataFrame({"shift": [project.size]}).to_parquet(project.root / "all.parquet"),
    ),
    Kind(
        "environment",
        "a variable",
        DIFFER,
        FITTED,
        lambda project: project.variables.update(PLANTED_SHIFT=repr(project.size)),
    ),
    Kind("environment", "another copy of a library", DIFFER, FITTED, _other_copy("mylib.py", WRONG_LIBRARY)),
    Kind(
        "environment",
        "another copy of one that one sample imports",
        DIFFER,
        FITTED,
        _other_copy("late.py", "SHIFT = SIZE"),
    ),
    Kind(
        "environment", "two releases of a library in one study", "newer does not match", RUNS, _two_releases
    ),
    Kind("stored files", "fits overwritten with those that passed", DIFFER, ("resumed",), _forged_fit),
    Kind(
        "stored files",
        "the lists of loaded files deleted, and a file edited",
        DIFFER,
        ("resumed",),
        _lost_lists,
    ),
    Kind("stored files", "a manifest edited to say that it passed", DIFFER, ("resumed",), _forged_verdict),
    _stored("a frozen sample's rows", "altered", _other_rows),
    _stored(
        "a recorded number",
        "altered",
        lambda project: project.edit("fixtures/study/results.jsonl", '"df": 37', '"df": 38'),
    ),
    _stored(
        "a missing fixture",
        "it is missing",
        lambda project: (project.root / "fixtures/study/samples/drawn.1.arrow").unlink(),
    ),
    _stored(
        "an edited record of R's version",
        "was edited",
        lambda project: project.edit("fixtures/study/record.json", '"r_version": "', '"r_version": "1'),
    ),
    _stored("a data file that is gone", "absent", lambda project: (project.root / "cohort.csv").unlink()),
    _stored("an interrupted regeneration", "interrupted", _half_written),
    _one_sample(
        "lost fits",
        "one side has no answer",
        "the subject failed",
        "before",
        "raise FitError('none')",
        NO_ANSWER,
    ),
    _one_sample("lost fits", "one side raises", "the subject failed", "before", "1 / 0", "stop('none')"),
    _one_sample(
        "lost fits", "one side crashes", "the subject failed", "before", "os._exit(1)", "quit(status = 1)"
    ),
    Kind("lost fits", "one side hangs", "the subject failed", (*FITTED, "judge"), _hangs),
    _both("both sides raise on one sample", "1 / 0", "stop('none')", "both sides failed"),
    _both("both sides crash on one sample", "os._exit(1)", "quit(status = 1)", "both sides failed"),
    _both(
        "neither has an answer on most samples",
        "raise FitError('none')",
        NO_ANSWER,
        "both sides failed",
        "batch != BATCH",
    ),
    Kind(
        "lost fits",
        "a method that never answers, and nothing required of it",
        "no usable fit",
        RUNS,
        _never_answers,
    ),
    _table(
        "other limits under broom's names", "intervals differ", lambda t: _wider(t, "conf.low", "conf.high")
    ),
    _table(
        "other limits under statsmodels' names", "intervals differ", lambda t: _wider(t, "[0.025", "0.975]")
    ),
    _table("other limits under unknown names", "look like an interval", lambda t: _wider(t, "from", "to")),
    _table("one error on both sides in 400", "both sides failed", both_lose("error")),
    _table("five samples without an answer in 400", "both sides failed", both_lose("failed", 5)),
    _table("a missing row", "unpaired rows", lambda t: t.iloc[1:]),
    _table(
        "a method spelled two ways",
        "look like one name",
        lambda t: t.assign(method=t.method.mask((t.replicate == 1), t.method.str.upper())),
    ),
    _table(
        "limits of 1,000 SD",
        "not shown to be",
        lambda t: _simulated(t, lower=-1000, upper=1000),
        "--require",
        "noninferior",
    ),
    _table(
        "a bias hidden by another truth",
        "is not that of the reference",
        lambda t: _simulated(t, truth=0.1, estimate=lambda r: r.estimate + 0.1),
        "--require",
        "equivalent",
    ),
]
