"""Runs R code, with the coxph adapter loaded, on frames passed as CSV files."""

import subprocess

import pandas as pd

from samefold.core.files import shipped
from samefold.r.environment import ensure


def run_r(folder, code, **frames):
    """Return the data frame that `code` ends with."""
    for name, frame in frames.items():
        frame.to_csv(folder / f"{name}.csv", index=False)
    loads = [f"{name} <- read.csv('{name}.csv')" for name in frames]
    adapter = (shipped("r_runner") / "adapters" / "coxph.R").read_text()
    script = [
        "seen <- new.env()",
        adapter,
        *loads,
        f"write.csv(local({{{code}}}), 'answer.csv', row.names = FALSE)",
    ]
    (folder / "script.R").write_text("\n".join(script))
    r = ensure(["survival"])
    command = [r.rscript, "--vanilla", "script.R"]
    done = subprocess.run(command, cwd=folder, env=r.variables(folder), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return pd.read_csv(folder / "answer.csv")
