"""What an editor shows of samefold: its functions' keywords, and the schema of a study file."""

import inspect
import json
import tomllib
from importlib.metadata import version
from pathlib import Path
from typing import Literal, get_args, get_origin

import pandas as pd
import pytest
from cohorts import NODES, PLANS, cohort
from jsonschema import Draft202012Validator

import samefold as sf
from samefold.api.signatures import CallSettings
from samefold.catalogue import CATALOGUE
from samefold.catalogue.schema import schema_text
from samefold.causal.estimators.registry import PYTHON_METHODS
from samefold.causal.wide.prepare import Question, prepare

ROOT = Path(__file__).parents[1]
# A value other than the default, for each option that some estimator has no use for.
OTHER = {
    "targeting": "training",
    "fluctuation": "covariate",
    "solver": "irls",
    "targeted_clip": 0.4,
    "normalise": False,
    "normalise_curve": False,
    "link": "identity",
    "predict_at": "all",
    "merge_visits": True,
    "initial_clip": 0.4,
    "skip_flat_responses": True,
    "ensemble_weights": "all",
    "dr_targeting": "by_arm",
    "dr_rounds": 1,
    "clip_reduced": False,
}


def keywords(name):
    return {
        p.name: p
        for p in inspect.signature(getattr(sf, name)).parameters.values()
        if p.kind is p.KEYWORD_ONLY
    }


@pytest.mark.parametrize("name", PYTHON_METHODS)
def test_the_keywords_are_those_of_the_table_and_each_is_described(name):
    function, fields = getattr(sf, name), PYTHON_METHODS[name].options.model_fields
    assert inspect.isfunction(function) and fields.keys() - keywords(name).keys() <= OTHER.keys()
    lines = function.__doc__.splitlines()
    for key, keyword in keywords(name).items():
        (entry,) = (number for number, line in enumerate(lines) if line.startswith(f"{key} : "))
        assert lines[entry + 1].startswith("    ") and lines[entry + 1].strip(), key
        if key not in CallSettings.model_fields and get_origin(fields[key].annotation) is Literal:
            assert set(get_args(fields[key].annotation)) <= set(get_args(keyword.annotation))


@pytest.mark.parametrize("name", ["tmle", "sdr", "ipw", "gcomp"])
def test_an_option_is_refused_only_where_it_would_change_nothing(name):
    method, sample = PYTHON_METHODS[name], prepare(cohort(), NODES, Question(plans=PLANS, folds=2))
    unused = {key: OTHER[key] for key in method.options.model_fields.keys() - keywords(name).keys()}
    plain, changed = (
        method.fit(sample, method.options(variance="ic", **more), False) for more in ({}, unused)
    )
    assert unused and plain.table.equals(changed.table)
    for key, value in unused.items():
        with pytest.raises(sf.InputError, match=f"{name} does not use {key}"):
            getattr(sf, name)(cohort(), NODES, PLANS, **{key: value})


def test_judge_takes_a_frame_or_a_file_under_its_own_names(tmp_path):
    rows = [(0, side, "a", 1.0, se) for side, se in (("py", 0.1), ("r", 0.1), ("other", 0.2))]
    frame = pd.DataFrame(rows, columns=["replicate", "method", "estimand", "estimate", "error"])
    frame.to_csv(tmp_path / "results.csv", index=False)
    for results in (frame, tmp_path / "results.csv"):
        assert sf.judge(results, "py", "r", columns={"se": "error"}).passed
        assert not sf.judge(results, "other", "r", columns={"se": "error"}).passed
        with pytest.raises(sf.InputError, match="no column 'se'"):
            sf.judge(results, "py", "r")


def test_the_version_and_verify_are_at_the_top(tmp_path):
    assert sf.__version__ == version("samefold")
    with pytest.raises(sf.InputError, match="has no fixtures"):
        sf.verify(tmp_path)


def test_a_study_of_the_wrong_type_is_refused():
    with pytest.raises(sf.InputError, match="The study is a dict"):
        sf.run({"data": {}})


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(schema_text())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


@pytest.mark.parametrize(
    "path",
    sorted([*CATALOGUE.studies.glob("*.toml"), *(ROOT / "examples").glob("*.toml")]),
    ids=lambda p: p.stem,
)
def test_the_schema_accepts_every_shipped_study(validator, path):
    validator.validate(tomllib.loads(path.read_text()))


@pytest.mark.parametrize(
    "mistake",
    [
        {"sead": 1},
        {"data": {"treatmnt": "A"}},
        {"methods": {"a": {"use": "tmle", "targeting": "both"}}},
        {"methods": {"a": {"use": "r:coxph", "targeting": "pooled"}}},
        {"methods": {"a": {"use": "mine.py:fit", "depth": 2}}},
        {"compare": [{"subject": "a", "reference": "b", "require": "same"}]},
    ],
)
def test_the_schema_finds_a_mistake(validator, mistake):
    study = {"data": {"file": "a.csv", "treatment": "A"}, "methods": {"a": {"use": "tmle", "folds": 2}}}
    assert validator.is_valid(study) and not validator.is_valid(study | mistake)


def test_init_points_editors_to_the_schema_and_leaves_another_file_of_its_name(samefold, tmp_path, validator):
    cohort()[["W1", "W2", "A1", "Y"]].dropna().to_csv(tmp_path / "cohort.csv", index=False)
    command = ("init", "cohort.csv", "--treatment", "A1", "--outcome", "Y")
    assert samefold(*command).status == 0
    study, schema = tmp_path / "cohort.toml", tmp_path / "samefold.schema.json"
    assert study.read_text().startswith("#:schema ./samefold.schema.json\n")
    assert json.loads(schema.read_text()) == validator.schema
    validator.validate(tomllib.loads(study.read_text()))
    schema.write_text("mine")
    assert samefold(*command).status == 0
    assert schema.read_text() == "mine" and "#:schema" not in study.read_text()
