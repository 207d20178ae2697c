import re
import tomllib
from pathlib import Path

import pandas as pd
import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "your-data.md").read_text()
COMMANDS, STUDIES = (re.findall(rf"```{kind}\n(.*?)```", PAGE, re.DOTALL) for kind in ("sh", "toml"))


def within(shown, written):
    return {k: within(v, written[k]) if isinstance(v, dict) else written[k] for k, v in shown.items()}


@pytest.mark.r
@pytest.mark.parametrize(
    ("name", "commands", "study"),
    list(zip(["pbcseq", "analysis"], COMMANDS, STUDIES, strict=True)),
    ids=["file", "script"],
)
def test_walk_through(shell, tmp_path, name, commands, study):
    finished = shell(commands)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    shown = tomllib.loads(study)
    assert within(shown, tomllib.loads((tmp_path / f"{name}.toml").read_text())) == shown
    assert set(pd.read_csv(tmp_path / "runs" / name / "paired.csv")["conclusion"]) == {"matches"}
    assert (tmp_path / "runs" / name / "report.html").is_file()
