import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from cohorts import PLANS, ROLES, cohort, write_study

ROOT = Path(__file__).parents[1]
CONDA_NAMES = {"matplotlib-base": "matplotlib", "docker-py": "docker"}


def test_pip_and_conda_get_the_same_dependencies():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    # rpy2 is apart, since its conda package brings an R of its own.
    extras = [
        name for extra, names in project["optional-dependencies"].items() if extra != "rpy2" for name in names
    ]
    for_pip = {name for name in (*project["dependencies"], *extras) if not name.startswith("samefold")}
    listed = re.findall(r"^  - ([\w-]+)(>=.*)$", (ROOT / "environment.yml").read_text(), re.MULTILINE)
    assert {CONDA_NAMES.get(name, name) + bounds for name, bounds in listed} == for_pip


def test_the_import_order_check_can_fail(tmp_path):
    files = {
        "core/upward.py": "def f():\n    from samefold.study import model",
        "study/one.py": "from samefold.study import other  # as in lmtp",
        "study/other.py": "from samefold.study.one import f",
        "references/lmtp/__init__.py": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    code = f"from import_order import *; print(*violations(Path({str(tmp_path)!r})))"
    said = subprocess.run(
        [sys.executable, "-B", "-c", code], cwd=ROOT / ".ci", capture_output=True, text=True
    ).stdout
    assert "core may not import study" in said and "the harness may not name lmtp" in said
    assert "These import each other: study.o" in said


@pytest.mark.r
def test_installed_from_a_wheel_or_a_git_url_it_runs_the_same_job(tmp_path):
    source, target = tmp_path / "source", tmp_path / "installed"
    for name in ("src", "r_runner", "containers"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for words in (["init"], ["add", "."], ["commit", "--message", "All"]):
        subprocess.run([*git, *words], cwd=source, check=True, capture_output=True)
    # With pip's own environment the build tools are already there, so no registry is needed.
    pip, offline = (
        [sys.executable, "-m", "pip"],
        ["--no-deps", "--no-build-isolation", "--no-index", "--quiet"],
    )
    subprocess.run([*pip, "wheel", *offline, "--wheel-dir", tmp_path, source], check=True)

    cohort().to_csv(tmp_path / "cohort.csv", index=False)
    methods = {
        "python": {"use": "tmle", "conventions": "ltmle", "variance": "ic"},
        "r": {"use": "r:ltmle", "variance": "ic"},
    }
    study = write_study(
        tmp_path,
        data={"file": "cohort.csv", **ROLES},
        plans=PLANS,
        methods=methods,
        compare=[{"subject": "python", "reference": "r"}],
    )
    tables = []
    for number, origin in enumerate((next(tmp_path.glob("*.whl")), f"git+{source.as_uri()}")):
        shutil.rmtree(target, ignore_errors=True)
        subprocess.run(
            [*pip, "install", *offline, "--target", target, origin], check=True, capture_output=True
        )
        installed = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(target)}, "check": True}
        where = "from samefold.core.files import shipped; print(shipped('r_runner'))"
        assert subprocess.run(
            [sys.executable, "-c", where], capture_output=True, text=True, **installed
        ).stdout.startswith(str(target))
        subprocess.run([target / "bin" / "samefold", "run", study, "--out", str(number)], **installed)
        tables.append((tmp_path / str(number) / "paired.csv").read_text())
    assert tables[0] == tables[1] and tables[0].count(",matches,") >= 3
