"""The search for the fewest switches under which the built-in engine gives another side's numbers."""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

from samefold.catalogue import CONVENTIONS
from samefold.causal.estimators.means import settle_options
from samefold.causal.estimators.registry import PYTHON_METHODS
from samefold.causal.estimators.sequential import ESTIMATORS
from samefold.causal.options.presets import resolve
from samefold.causal.options.switches import SWITCHES, Options
from samefold.causal.wide.cohort import Cohort
from samefold.core.errors import SamefoldError
from samefold.core.fit import Fit
from samefold.core.method import MethodUse, Releases
from samefold.explain.gaps import Tolerances

Changes = dict[str, Any]
_BEAM, _DEPTH = 6, 8
_MEANINGFUL_UNSET = {"history", "probability_bounds"}
# An estimator written from the papers has none of the safeguards, which would take several steps to turn off.
_TEXTBOOK = {
    "probability_bounds": (1e-8, 1.0),
    "quantile": "t_below_40",
    "risk_interval": "wald",
    **dict.fromkeys(("calibrate", "dose_splines", "find_absorbing", "clip_estimate", "clip_interval"), False),
}
_VIEW = {"folds", "weighted", "known"}


@dataclass(frozen=True)
class Setting:
    """A way to run the engine: a method under resolved options, on its view of the sample."""

    usage: MethodUse
    options: Options
    sample: Cohort

    def values(self) -> Changes:
        options = settle_options(
            getattr(self.options, "estimator", self.usage.use), self.sample, self.options
        )
        values = {
            name: getattr(options, name) for name in PYTHON_METHODS[self.usage.use].options.model_fields
        }
        if values["mtp"] is None and len(set(self.sample.modifies.values())) == 1:
            values["mtp"] = next(iter(self.sample.modifies.values()))
        if values["mtp"] is None and None in self.sample.modifies.values():
            values["mtp"] = "guess"  # a search must start somewhere, and tries the other values too
        return self.usage.model_dump(include={"use", *_VIEW}) | values | {"conventions": None}

    def fit(self, whole: Cohort, changes: Changes, detail: bool = False) -> Fit:
        values, sample = self.values() | changes, self.sample
        if changes.keys() & _VIEW:
            sample = replace(whole.seen_by(**{name: values[name] for name in _VIEW}), tables=sample.tables)
        method = PYTHON_METHODS[values["use"]]
        options = {name: value for name, value in values.items() if name in method.options.model_fields}
        return method.fit(sample, method.options.model_construct(**options), detail)


@dataclass(frozen=True)
class Found:
    changes: Changes
    exact: bool  # otherwise what remains is the size of a solver's tolerance
    fit: Fit
    minimal: bool  # there was time to drop every change that is not needed


class Search:
    """Changes to `base`, judged by how near they bring the engine to `goal`."""

    def __init__(
        self,
        base: Setting,
        whole: Cohort,
        goal: Fit,
        tolerances: Tolerances,
        releases: Releases,
        seconds: float,
    ) -> None:
        self._base, self._whole, self._releases = base, whole, releases
        self._goal, self._tolerances = goal, tolerances
        self._values, self._presets = base.values(), CONVENTIONS.for_estimator(base.usage.use)
        self._fits: dict[str, Fit | None] = {}
        self._deadline = time.monotonic() + seconds

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    def fit(self, changes: Changes) -> Fit | None:
        """None where the engine refuses the combination."""
        key = repr(sorted(changes.items()))
        if key not in self._fits:
            try:
                self._fits[key] = self._base.fit(self._whole, changes)
            except SamefoldError:
                self._fits[key] = None
        return self._fits[key]

    def towards(self, known: Setting) -> Found | None:
        """When the other side's settings are known, only their differences can be the cause."""
        differences = self._from_base(known.values())
        if not self._closes(differences):
            return None
        return self._found(self._smallest(differences, exact=True), exact=True)

    def blindly(self) -> Found | None:
        """A beam search over every switch, from the base, the defaults, the textbook's choices and each preset."""
        starts = [{}, *(self._from_base(self._under(package)) for package in (None, *self._presets))]
        starts.insert(2, self._from_base(self._under(None) | _TEXTBOOK))
        flips = list(self._flips())
        beam, tried = starts, list(starts)
        for _ in range(_DEPTH):
            if any(map(self._closes, beam)) or self.out_of_time:
                break
            best_before = min(map(self._distance, beam))
            reached = [self._from_base(self._values | state | flip) for state in beam for flip in flips]
            beam = self._nearest(reached)
            tried += beam
            if not beam or self._distance(beam[0]) >= best_before:
                break
        if not any(map(self._closes, tried)):
            # Two switches can undo part of each other's effect, so that neither helps alone.
            pairs = (
                self._from_base(self._values | s | a | b)
                for s in starts
                for a, b in combinations(self._effective(s, flips), 2)
            )
            tried += self._nearest(pairs)
        for exact in (True, False):
            closing = [self._smallest(state, exact) for state in tried if self._closes(state, exact)]
            if closing:
                return self._found(min(closing, key=len), exact)
        return None

    def _nearest(self, states: Iterable[Changes]) -> list[Changes]:
        """The best few that give distinct numbers; the first that closes the gap ends the search."""
        by_distance: dict[float, Changes] = {}
        for state in states:
            if self.out_of_time:
                break
            if self._closes(state):
                return [state]
            by_distance.setdefault(round(self._distance(state), 6), state)
        return [by_distance[distance] for distance in sorted(by_distance)[:_BEAM]]

    def _effective(self, start: Changes, flips: list[Changes]) -> list[Changes]:
        before = self.fit(start)
        after = (
            (flip, self.fit(self._from_base(self._values | start | flip)))
            for flip in flips
            if not self.out_of_time
        )
        return [flip for flip, fit in after if before and fit and not self._tolerances.agree(fit, before)]

    def _smallest(self, changes: Changes, exact: bool) -> Changes:
        """Drop whatever is not needed, then look for a shorter set among the ones dropped too."""
        needed = dict(changes)
        while spare := [name for name in needed if self._closes(_without(needed, name), exact)]:
            for name in spare:
                if self.out_of_time and len(needed) < len(changes):
                    return needed
                if self._closes(_without(needed, name), exact):
                    del needed[name]
        for size in range(1, min(len(needed), 3)):
            for names in combinations(changes, size):
                if not self.out_of_time and self._closes(
                    subset := {name: changes[name] for name in names}, exact
                ):
                    return subset
        return needed

    def _flips(self) -> Iterator[Changes]:
        presets = [
            p.values(self._base.options, self._base.sample, self._releases) for p in self._presets.values()
        ]
        for name, switch in SWITCHES.items():
            default = Options.model_fields[name].default
            values = [default, *(chosen[name] for chosen in presets if name in chosen), *switch.others]
            yield from (
                {name: value}
                for value in dict.fromkeys(values)
                if value is not None or name in _MEANINGFUL_UNSET
            )
        if self._values["use"] in ESTIMATORS:
            yield from ({"use": name} for name in ESTIMATORS)
        yield from ({name: False} for name in ("weighted", "known") if self._values[name])

    def _under(self, package: str | None) -> Changes:
        own = {name: value for name, value in self._base.options.given().items() if name not in SWITCHES}
        options = type(self._base.options)(**own | {"conventions": package})
        resolved = resolve(options, self._base.sample, self._presets.get(package or ""), self._releases)
        return replace(self._base, options=resolved).values() | {"variance": "ic"}

    def _from_base(self, values: Mapping[str, Any]) -> Changes:
        return {name: value for name, value in values.items() if value != self._values.get(name)}

    def _closes(self, changes: Changes, exact: bool = True) -> bool:
        fit, test = self.fit(changes), self._tolerances.agree if exact else self._tolerances.nearly_agree
        return fit is not None and test(fit, self._goal)

    def _distance(self, changes: Changes) -> float:
        fit = self.fit(changes)
        return float("inf") if fit is None else self._tolerances.distance(fit, self._goal)

    def _found(self, changes: Changes, exact: bool) -> Found:
        fit = self.fit(changes)
        assert fit is not None
        return Found(changes, exact, fit, not self.out_of_time)


def _without(changes: Changes, name: str) -> Changes:
    return {other: value for other, value in changes.items() if other != name}
