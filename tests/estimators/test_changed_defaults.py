"""Each changed default has an option that gives the numbers that the earlier release recorded."""

import json
from pathlib import Path

import numpy as np
import pytest
from estimators.former_cases import CASES, UNDER_PRESETS, fit

import samefold as sf
from samefold.causal.estimators.registry import PYTHON_METHODS
from samefold.causal.options.changed_defaults import CHANGED_DEFAULTS, former_defaults

RECORDED = json.loads((Path(__file__).parent / "0.1.0.json").read_text())


def as_recorded(case, options):
    try:
        return np.allclose(fit(case, **options), RECORDED[case], rtol=1e-7, atol=1e-9, equal_nan=True)
    except sf.SamefoldError:
        return False


@pytest.mark.parametrize("case", CASES)
def test_the_former_defaults_give_the_former_numbers(case):
    use, _, given = CASES[case]
    assert as_recorded(case, former_defaults(use, "0.1.0", given))
    assert not as_recorded(case, {})


@pytest.mark.parametrize("case", UNDER_PRESETS)
def test_a_preset_has_not_moved(case):
    use, _, given = UNDER_PRESETS[case]
    assert former_defaults(use, "0.1.0", given) == {}
    assert as_recorded(case, {})


def test_the_table_names_real_options_whose_defaults_differ():
    for change in CHANGED_DEFAULTS:
        for use in change.uses:
            assert PYTHON_METHODS[use].options.model_fields[change.option].default != change.former


def test_nothing_is_restored_for_this_release_or_a_plug_in():
    assert former_defaults("tmle", "0.2.0") == former_defaults("tmle", "0.10.0.dev1") == {}
    assert former_defaults("mine.py:fit", "0.1.0") == {}
