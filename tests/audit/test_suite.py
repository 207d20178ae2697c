import sys
from typing import Literal, get_args, get_origin

import pytest

from samefold.audit.observations import affected
from samefold.audit.suite import suite
from samefold.catalogue import REFERENCES, declare
from samefold.causal.wide.nodes import RECODINGS, Nodes
from samefold.execution.preflight import preflight
from samefold.execution.workers import Workers
from samefold.fixtures.frozen_samples import chosen_scenarios, draw
from samefold.r.environment import on_demand_pins

SUITE = suite(on_demand_pins())
FUNCTIONS = {name: function for r in REFERENCES.values() for name, function in r.functions.items()}


@pytest.fixture(scope="module")
def scenarios():
    return chosen_scenarios(declare(SUITE))


def uses(scenarios, wanted):
    return [(s, m) for s in scenarios for m in s.methods.values() if m.in_r and wanted(m)]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_suite_runs_every_r_method_and_sets_every_option(scenarios, name):
    method = FUNCTIONS[name]
    assert uses(scenarios, lambda other: other.function is method)
    settable = getattr(sys.modules[method.call.__module__], "SETTABLE", method.options.model_fields)
    # A package's methods share the code that passes their common options.
    siblings = [m.options for _, m in uses(scenarios, lambda other: name in other.reference.functions)]
    assert set(settable) <= {option for options in siblings for option in options.model_fields_set}
    for option in {"estimator", "ties", "plan_weights"} & set(settable):
        annotation = method.options.model_fields[option].annotation
        tried = {
            getattr(m.options, option) for _, m in uses(scenarios, lambda other: other.function is method)
        }
        assert get_origin(annotation) is Literal and tried == set(get_args(annotation))


@pytest.mark.parametrize(("package", "lacks"), [("ltmle", set()), ("lmtp", {"deterministic"})])
def test_the_suite_gives_each_package_every_role(scenarios, package, lacks):
    given = {
        role
        for s, _ in uses(scenarios, lambda method: package in method.r_packages)
        for role in s.layout.roles
    }
    assert given == Nodes.model_fields.keys() - lacks - set(RECODINGS)


def test_only_an_audit_that_names_a_package_on_demand_installs_it():
    def added(*packages):
        return set(declare(suite(packages)).setup.needs) & on_demand_pins().keys()

    assert not added() and not added("lmtp") and added("tmle") == added("glmnet") == {"tmle"}


def test_every_scenario_can_run(scenarios):
    with Workers(declare(SUITE).setup) as workers:
        preflight(scenarios, workers)
        assert len(draw(scenarios, workers)) == len(declare(SUITE).scenarios)


@pytest.mark.r
def test_only_the_scenarios_that_can_load_a_package_are_run(r_environment):
    scenarios = chosen_scenarios(declare(suite()))

    def names(package):
        return {scenario.name for scenario in affected(scenarios, [package], r_environment)}

    assert "lmtp/clusters" in names("ife") and not any(
        name.startswith(("ltmle", "cox")) for name in names("ife")
    )
    assert {name for name in names("SuperLearner") if name.startswith("ltmle")} == {"ltmle/learners"}
    assert len(names("arrow")) == len(scenarios)
