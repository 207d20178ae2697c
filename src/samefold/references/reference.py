"""What a package's folder gives the rest of samefold."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from samefold.causal.options import user_code
from samefold.causal.options.model_checks import check_models, cross_fit_on_own_folds
from samefold.causal.options.presets import Conventions, Fault, Preset
from samefold.causal.options.switches import Options
from samefold.causal.wide.cohort import Cohort
from samefold.core.fit import Fit
from samefold.core.method import SHARES_PREDICTIONS, MethodUse, Releases
from samefold.core.sample import Sample
from samefold.core.settings import Settings
from samefold.r.messages import Reply
from samefold.r.r_method import Call, RMethod


@dataclass(frozen=True)
class RFunction:
    """One of a package's estimators."""

    options: type[Settings]
    resolve: Callable[[Any, Any, Releases], Any]
    call: Callable[[Any, Any], Call]
    read: Callable[[Reply, Any, Any, bool], Fit]
    # The Python method that computes the same thing; None where the option `estimator` names it.
    counterpart: str | None = None
    implied: Callable[[MethodUse], dict[str, Any]] = cross_fit_on_own_folds
    remarks: Callable[[Any], list[str]] = lambda sample: []  # on a sample that it may trip over
    sample_type: type[Sample] = Cohort
    shares: str = SHARES_PREDICTIONS  # what a match leaves out where it takes the other side's tables


@dataclass(frozen=True)
class Reference:
    """Its folder also holds its audit scenarios, in `suite.toml`, and may hold `capture.py`, for `samefold init`."""

    package: str
    adapter: str  # its file in r_runner/adapters
    functions: Mapping[str, RFunction]  # by the name that follows `r:`
    preset: Preset | None = None
    faults: Mapping[str, Fault] = field(default_factory=dict)
    for_plugins: bool = False  # whether it is installed for every R plug-in


@dataclass(frozen=True)
class PackageMethod(RMethod):
    reference: Reference
    function: RFunction
    conventions: Conventions

    @property
    def adapter(self) -> str:
        return self.reference.adapter

    @property
    def r_packages(self) -> tuple[str, ...]:
        with_learners = getattr(self.options, "learners", None) is not None
        return (self.reference.package, *["SuperLearner"] * with_learners)

    @property
    def sample_type(self) -> type[Sample]:
        return self.function.sample_type

    @property
    def shares(self) -> str:
        return self.function.shares

    @property
    def isolated(self) -> bool:
        return user_code.in_r(getattr(self.options, "learners", None))

    def libraries(self, releases: Releases) -> dict[str, str]:
        return {"R": releases["base"], self.reference.package: releases[self.reference.package]}

    def resolve(self, sample: Any, releases: Releases) -> Any:
        return self.function.resolve(self.options, sample, releases)

    def check(self, sample: Any, releases: Releases) -> list[str]:
        if isinstance(options := self.resolve(sample, releases), Options):
            check_models(sample, options)
            self.call(sample, options)
        return self.function.remarks(sample)

    def call(self, sample: Any, options: Any) -> Call:
        return self.function.call(sample, options)

    def read(self, reply: Reply, sample: Any, options: Any, detail: bool) -> Fit:
        return self.function.read(reply, sample, options, detail)

    def finish(self, fit: Fit, sample: Any, options: Any) -> None:
        if isinstance(options, Options):
            self.conventions.note_faults(fit, sample, options)
