import json
import re
import shlex
import tomllib
from pathlib import Path

import pandas as pd
import pytest
import typer
from result_tables import cell, comparing, lose, stack
from typer.testing import CliRunner

from samefold.cli.judge import judge
from samefold.cli.summary import print_verdicts
from samefold.core.errors import InputError
from samefold.core.files import file_digest
from samefold.verdicts import Design
from samefold.verdicts import judge as judge_table
from samefold.verdicts.results import STANDARD

MANUAL = (Path(__file__).parents[2] / "docs" / "verdicts.md").read_text(encoding="utf-8")
SIDES = "--subject python --reference r --out out"
app = typer.Typer()
app.command()(judge)


def run(arguments):
    return CliRunner().invoke(app, shlex.split(arguments), catch_exceptions=False)


@pytest.fixture(autouse=True)
def results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = stack(cell(replicates=200), cell("r", 200))
    table.to_csv("results.csv", index=False)
    return table


def test_a_judgement_fills_its_folder_and_can_be_repeated(results):
    outcome = run(f"results.csv {SIDES}")
    assert outcome.exit_code == 0 and "python matches r" in outcome.output
    manifest = json.loads(Path("out/manifest.json").read_text())
    assert (manifest["format"], manifest["kind"]) == (2, "judgement")
    assert {"results.parquet", "paired.csv", "truth.csv", "tables.md", "report.html"} <= set(
        manifest["files"]
    )
    stored = pd.read_parquet("out/results.parquet")
    assert list(stored) == STANDARD and stored.estimate.equals(results.estimate)

    assert run(manifest["command"].removeprefix("samefold judge")).exit_code == 0
    assert manifest["files"] == {name: file_digest(Path("out", name)) for name in manifest["files"]}


@pytest.mark.parametrize(
    ("options", "status"), [("", 1), ("--require equivalent", 0), ("--tolerance 0.01", 0), ("--part se", 0)]
)
def test_the_exit_status_follows_the_requirement(options, status):
    stack(cell(bias=0.01), cell("r")).to_parquet("results.parquet")
    assert run(f"results.parquet {SIDES} {options}").exit_code == status


def test_the_manuals_command_reads_other_column_names(results):
    results.rename(columns={"se": "std_error", "method": "software"}).to_csv("results.csv", index=False)
    (command,) = re.findall(r"```sh\nsamefold judge (.*?)```", MANUAL, re.DOTALL)
    assert run(command.replace("\\\n", "")).exit_code == 0


def test_the_manuals_declarations_are_valid():
    study = tomllib.loads("".join(re.findall(r"```toml\n(.*?)```", MANUAL, re.DOTALL)))
    design = Design.parse({"comparisons": study.pop("compare"), **study}, "the manual")
    assert design.properties and design.margins.digest != Design().margins.digest


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--column se", "as in --column se=std_error"),
        ("--column se=sterr", "no column 'sterr'"),
        ("--column estimates=se", "Did you mean 'estimate'"),
        ("--require same", "'equivalent'"),
        ("--tolerance -1", "tolerance"),
        ("--subject pyhton", "Did you mean 'python'"),
    ],
)
def test_a_bad_option_is_explained_and_writes_nothing(options, message):
    with pytest.raises(InputError, match=message):
        run(f"results.csv {SIDES} {options}")
    assert not Path("out").exists()


def test_another_seed_or_fewer_replicates_replace_nothing(results):
    run(f"results.csv {SIDES}")
    before = file_digest(Path("out/paired.csv"))
    results[results.replicate < 50].to_csv("fewer.csv", index=False)
    for arguments in ("results.csv --seed 2", "fewer.csv"):
        with pytest.raises(InputError, match="200 replicates with seed 1"):
            run(f"{arguments} {SIDES}")
    assert file_digest(Path("out/paired.csv")) == before


def test_the_summary_of_a_large_study_is_short_and_shows_the_failure(capsys):
    def side(method, i):
        return cell(method, 5, scenario=f"[bold]scenario {i}", bias=method == "r" and i == 149)

    table = stack(*(side(method, i) for i in range(150) for method in ("python", "r")))
    table = stack(table, lose(table[table.method == "r"], [0]).assign(method="other"))
    print_verdicts(judge_table(table, comparing()), table)
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) < 50 and max(map(len, lines)) <= 100
    assert any("[bold]scenario 149" in line and "✗" in line for line in lines)


def test_the_gap_that_is_shown_is_the_one_that_differs():
    stack(cell(replicates=1, se=0.13, bias=1e-8), cell("r", 1)).to_csv("results.csv")
    assert "0.03 SE ✗ differs" in " ".join(run(f"results.csv {SIDES}").output.split())


def test_what_is_left_out_and_which_column_holds_a_limit_can_be_said(results):
    stack(results, cell("r", 200, estimand="b")).assign(lcl=0).to_csv("results.csv")
    assert run(f"results.csv {SIDES} --column lower=lower").exit_code == 1
    assert run(f"results.csv {SIDES} --column lower=lower --leave-out b").exit_code == 0


def test_lost_fits_are_summarised_by_their_reason_before_their_message(results):
    results.assign(se=results.se.mask(results.replicate == 3, 0), message="An aside.").to_csv("results.csv")
    said = " ".join(run(f"results.csv {SIDES}").output.split())
    assert "Commonest reason: standard error of zero. An aside." in said


def test_an_ambiguous_table_takes_reading_settings(samefold, tmp_path):
    rows = [f"1;{method};Größe;0,5;0,1" for method in ("python", "r")]
    (tmp_path / "r.csv").write_bytes(
        "\n".join(["replicate;method;estimand;estimate;se", *rows]).encode("cp1252")
    )
    command = ("judge", "r.csv", "--subject", "python", "--reference", "r", "--out", "o")
    assert "--read KEY=VALUE" in samefold(*command).err
    assert samefold(*command, "--read", "encoding=cp1252").status == 0
    assert pd.read_parquet(tmp_path / "o" / "results.parquet").estimand.tolist() == ["Größe"] * 2
