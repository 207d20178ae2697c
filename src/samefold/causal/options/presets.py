"""A package's conventions as values for the switches, and the faults that come with them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from samefold.causal.options.learner_names import all_parametric, library
from samefold.causal.options.switches import SWITCHES, Options
from samefold.causal.wide.cohort import Cohort
from samefold.core.errors import InputError, listing, suggest
from samefold.core.fit import Fit
from samefold.core.method import Releases
from samefold.r.environment import version_key

Chosen = TypeVar("Chosen", bound=Options)


@dataclass(frozen=True)
class Situation:
    """The facts about a call on which a package's behaviour depends."""

    binary: bool
    survival: bool  # over more than one visit
    contrasted: bool
    plain_glm: bool
    releases: Releases

    def before(self, package: str, release: str) -> bool:
        return version_key(self.releases[package]) < version_key(release)


class Depends(NamedTuple):
    """A package's choice that varies, and the words for it."""

    words: str
    choose: Callable[[Situation], Any]


@dataclass(frozen=True)
class Preset:
    name: str
    switches: Mapping[str, Any]  # those in which the package departs from the defaults
    releases: Releases = field(default_factory=dict)  # that its choices depend on, as they are pinned
    estimators: tuple[str, ...] = ()  # that can follow it; any, if there are none

    def __post_init__(self) -> None:
        if unknown := sorted(self.switches.keys() - SWITCHES.keys()):
            raise ValueError(f"The preset {self.name} names {listing(unknown)}, which is no switch.")

    def followed(self, releases: Releases) -> dict[str, str]:
        return {package: releases.get(package, pinned) for package, pinned in self.releases.items()}

    def values(self, options: Options, sample: Cohort, releases: Releases) -> dict[str, Any]:
        facts = Situation(
            binary=sample.binary_outcome,
            survival=sample.nodes.survival and len(sample.nodes.visits) > 1,
            contrasted=len(sample.modifies) > 1 and bool(sample.contrasts),
            plain_glm=library(options.learners, "outcome") == ["glm"],
            releases=self.followed(releases),
        )
        return {name: v.choose(facts) if isinstance(v, Depends) else v for name, v in self.switches.items()}


def resolve(
    options: Chosen, sample: Cohort, preset: Preset | None = None, releases: Releases | None = None
) -> Chosen:
    """Fill in the preset wherever the user set nothing. Resolving twice changes nothing."""
    values = preset.values(options, sample, releases or {}) if preset else {}
    values = {name: value for name, value in values.items() if name not in options.model_fields_set}
    if values.get("cross_fit", options.cross_fit) is None:
        values["cross_fit"] = sample.folds_given or not all_parametric(options.learners)
    return options.model_copy(update=values)


class Fault(NamedTuple):
    """A known fault of an R package. A fit that shows or reproduces one says so, apart from any disagreement."""

    reading: str
    # The numbers are no solution of the estimator's equations, so they can match nothing.
    numerical: bool = False
    # Whether resolved options bring it about on a sample, in either language. Without this, a fit reports it.
    follows: Callable[[Cohort, Any], Any] | None = None
    # A fault that a fit reports, and that this one accounts for where it `follows`.
    explains: str = ""


@dataclass(frozen=True)
class Conventions:
    """Every package's preset and known faults."""

    presets: Mapping[str, Preset]
    faults: Mapping[str, Fault]

    def for_estimator(self, use: str) -> dict[str, Preset]:
        return {name: p for name, p in self.presets.items() if use in (p.estimators or [use])}

    def preset(self, name: str | None, use: str) -> Preset | None:
        if name is not None and name not in self.for_estimator(use):
            raise InputError(
                f"conventions: {use} has none named {name!r}. {suggest(name, self.for_estimator(use))}"
            )
        return None if name is None else self.presets[name]

    def note_faults(self, fit: Fit, sample: Cohort, options: Options) -> None:
        """Complete the faults that a fit reported, give each one's reading, and mark it if its numbers mean nothing."""
        codes = list(fit.faults)
        for code, fault in self.faults.items():
            if (
                fault.follows
                and (not fault.explains or fault.explains in codes)
                and fault.follows(sample, options)
            ):
                codes = (
                    [code if c == fault.explains else c for c in codes] if fault.explains else [*codes, code]
                )
        fit.faults = list(dict.fromkeys(codes))
        for fault in map(self.faults.__getitem__, fit.faults):
            fit.notes.insert(0 if fault.numerical else len(fit.notes), fault.reading)
            if fault.numerical and fit.status == "ok":
                fit.status = "numerical"
