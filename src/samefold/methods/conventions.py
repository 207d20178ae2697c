"""From the options that a user set to a value for every switch."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

from samefold.data.sample import Sample
from samefold.methods.learners import all_parametric, library
from samefold.methods.options import SWITCHES, Depends, Options, Package, Situation

Chosen = TypeVar("Chosen", bound=Options)
Releases = Mapping[str, str]


def situation(options: Options, sample: Sample, releases: Releases) -> Situation:
    return Situation(
        binary=sample.binary_outcome,
        survival=sample.nodes.survival and len(sample.nodes.visits) > 1,
        contrasted=len(sample.modifies) > 1 and bool(sample.contrasts),
        plain_glm=library(options.learners, "outcome") == ["glm"],
        versions={
            name: tuple(map(int, re.findall(r"\d+", releases[name])))
            for name in ("lmtp", "ife")
            if name in releases
        },
    )


def preset(package: Package, facts: Situation) -> dict[str, Any]:
    """The switches in which a package departs from Python's defaults."""
    choices = {
        name: switch.presets[package] for name, switch in SWITCHES.items() if package in switch.presets
    }
    return {
        name: value.choose(facts) if isinstance(value, Depends) else value for name, value in choices.items()
    }


def resolve(options: Chosen, sample: Sample, releases: Releases | None = None) -> Chosen:
    """Fill in the preset wherever the user set nothing. Resolving twice changes nothing."""
    values = (
        preset(options.conventions, situation(options, sample, releases or {})) if options.conventions else {}
    )
    values = {name: value for name, value in values.items() if name not in options.model_fields_set}
    if values.get("cross_fit", options.cross_fit) is None:
        values["cross_fit"] = sample.folds_given or not all_parametric(options.learners)
    return options.model_copy(update=values)
