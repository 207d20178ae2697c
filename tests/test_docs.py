"""The manual's commands and examples run, and its tables keep up with the code.

docs/your-data.md and verdicts.md are run by the tests of their own subjects.
"""

import re
import runpy
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest
import typer.main

import samefold as sf
from samefold.catalogue import CONVENTIONS
from samefold.cli.app import app
from samefold.laws import LAWS

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = (
        line.split("||")[0] for block in blocks(page, "sh") for line in block.replace("\\\n", "").splitlines()
    )
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("samefold ")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_options_exist(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)(?:#([^)]+))?\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
    for words in commands(page):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {
            name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)
        }
        assert {word for word in words if word.startswith("--")} <= known


@pytest.mark.r
def test_the_examples(samefold, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    plugged, differing, explained = (
        samefold(*words) for page in ("plugins", "explain") for words in commands(DOCS / f"{page}.md")
    )
    assert (plugged.status, differing.status, explained.status) == (0, 1, 0)
    assert explained.out.endswith(blocks(DOCS / "explain.md", "toml")[0])


@pytest.mark.r
def test_the_study_file(tmp_path):
    study, scenarios = blocks(DOCS / "studies.md", "toml")
    (tmp_path / "study.toml").write_text(study + scenarios)
    run = sf.run(tmp_path / "study.toml", replicates=1, only=["right/n=500", "wrong/*"], jobs=1)
    assert run.verdicts.passed and run.results.scenario.nunique() == 3


@pytest.mark.r
def test_the_fixtures_page(samefold, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    (tmp_path / "plugins.toml").rename(tmp_path / "study.toml")
    assert [samefold(*words).status for words in commands(DOCS / "fixtures.md")] == [0, 0]
    names = {}
    exec(blocks(DOCS / "fixtures.md", "python")[0], names)
    names["test_parity_with_r"]()


def test_the_trial_emulation_page():
    names = {}
    exec("".join(blocks(DOCS / "trial-emulation.md", "python")), names)
    assert len(names["fit"].tables["baseline_hazard"]) > 100


def test_the_python_example(capsys):
    names = {}
    exec(blocks(DOCS / "estimators.md", "python")[0], names)
    assert "difference[rule vs never]" in capsys.readouterr().out
    assert names["run"].results.status.tolist() == ["ok", "ok"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_toml_examples_use_known_keys(page):
    for block in blocks(page, "toml"):
        assert tomllib.loads(block).keys() <= sf.Study.model_fields.keys()


def test_the_conventions_page_is_current():
    assert (DOCS / "conventions.md").read_text() == runpy.run_path(DOCS / "render_conventions.py")["page"]()


def test_the_results_page_shows_the_recorded_runs():
    published = runpy.run_path(ROOT / "conformance" / "published.py")
    assert (DOCS / "results.md").read_text() == published["page"]()


def test_every_fault_and_law_is_listed():
    for page, names in (("r-packages.md", CONVENTIONS.faults), ("studies.md", LAWS)):
        assert [name for name in names if f"`{name}`" not in (DOCS / page).read_text()] == []


@pytest.mark.r
def test_every_argument_of_the_r_functions_is_accounted_for(r_environment):
    functions = "ltmle::ltmle, ltmle::ltmleMSM, " + ", ".join(
        f"lmtp::lmtp_{name}" for name in ("tmle", "sdr", "survival", "control")
    )
    arguments = r_environment.execute(
        "Rscript", ["-e", f"cat(unlist(lapply(c({functions}), formalArgs)))"]
    ).stdout.split()
    table = (DOCS / "r-packages.md").read_text().split("## Arguments")[1].split("##")[0]
    listed = {
        name
        for row in table.splitlines()
        if row.startswith("| `")
        for name in re.findall("`(.*?)`", row.split("|")[1])
    }
    assert listed == set(arguments) and len(listed) > 40
