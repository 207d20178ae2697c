import sys
from typing import Literal, get_args, get_origin

import pytest

from samefold.api.studies import declare
from samefold.audit import SUITE
from samefold.audit.observations import affected
from samefold.r.r_method import R_METHODS
from samefold.causal.wide.nodes import RECODINGS, Nodes
from samefold.fixtures.frozen_samples import chosen_scenarios, draw
from samefold.execution.workers import Workers
from samefold.execution.preflight import preflight


@pytest.fixture(scope="module")
def scenarios():
    return chosen_scenarios(declare(SUITE))


def uses(scenarios, wanted):
    return [(s, m) for s in scenarios for m in s.methods.values() if m.r and wanted(m.r)]


@pytest.mark.parametrize("name", R_METHODS)
def test_the_suite_runs_every_r_method_and_sets_every_option(scenarios, name):
    method = R_METHODS[name]
    assert uses(scenarios, lambda other: other is method)
    settable = getattr(sys.modules[method.call.__module__], "SETTABLE", method.options.model_fields)
    # A package's methods share the code that passes their common options.
    siblings = [m.options for _, m in uses(scenarios, lambda other: other.packages == method.packages)]
    assert set(settable) <= {option for options in siblings for option in options.model_fields_set}
    for option in {"estimator", "ties", "plan_weights"} & set(settable):
        annotation = method.options.model_fields[option].annotation
        tried = {getattr(m.options, option) for _, m in uses(scenarios, lambda other: other is method)}
        assert get_origin(annotation) is Literal and tried == set(get_args(annotation))


@pytest.mark.parametrize(("package", "lacks"), [("ltmle", set()), ("lmtp", {"deterministic"})])
def test_the_suite_gives_each_package_every_role(scenarios, package, lacks):
    given = {role for s, _ in uses(scenarios, lambda method: package in method.packages) for role in s.roles}
    assert given == Nodes.model_fields.keys() - lacks - set(RECODINGS)


def test_every_scenario_can_run(scenarios):
    with Workers(declare(SUITE).setup) as workers:
        preflight(scenarios, workers)
        assert len(draw(scenarios, workers)) == len(declare(SUITE).scenarios)


@pytest.mark.r
def test_only_the_scenarios_that_can_load_a_package_are_run(scenarios, r_environment):
    def names(package):
        return {scenario.name for scenario in affected(scenarios, [package], r_environment)}

    assert "lmtp/clusters" in names("ife") and not any(
        name.startswith(("ltmle", "cox")) for name in names("ife")
    )
    assert {name for name in names("SuperLearner") if name.startswith("ltmle")} == {"ltmle/learners"}
    assert len(names("arrow")) == len(scenarios)
