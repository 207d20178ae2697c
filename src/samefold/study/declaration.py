"""What a run is declared to be, before any fit: the study, and what the command line changed."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from samefold.core import limits
from samefold.core.errors import InputError, listing, suggest
from samefold.r.environment import anchored
from samefold.study.offer import Catalogue
from samefold.study.scenarios import Scenario, expand
from samefold.study.study_file import StudyFile
from samefold.verdicts.design import Design, Margins, selects

_ELSEWHERE = "Choose another folder with --out."


@dataclass(frozen=True)
class RSetup:
    """The R packages that a run needs, and the releases asked for in place of the pinned ones."""

    needs: tuple[str, ...] = ()
    requests: tuple[str, ...] = ()


@dataclass(frozen=True)
class Declaration:
    study: StudyFile
    catalogue: Catalogue
    replicates: int | None = None
    releases: tuple[str, ...] = ()  # laid over the study's own `[r] packages`
    only: tuple[str, ...] = ()  # patterns of the scenarios to run; all of them if empty
    # Draw fresh samples. A cell read again is a run of its own, and never replaces the first reading.
    reread: bool = False
    release: str | None = None  # of samefold, if it is an earlier one's defaults that hold

    @cached_property
    def declared(self) -> list[Scenario]:
        scenarios = [_as_in(self.release, scenario) for scenario in expand(self.study, self.catalogue)]
        names = [scenario.name for scenario in scenarios]
        for pattern in self.only:
            if not any(selects([pattern], name) for name in names):
                raise InputError(f"The study has no scenario {pattern!r}. {suggest(pattern, names)}")
        return [scenario for scenario in scenarios if not self.only or selects(self.only, scenario.name)]

    @cached_property
    def scenarios(self) -> list[Scenario]:
        """The scenarios as they will be run."""
        scenarios = self.declared
        if self.replicates is not None:
            limits.refuse_beyond(self.replicates, limits.REPLICATES, "replicates", "Split the study by seed.")
            if self.replicates < 1 or (self.replicates > 1 and not any(s.origin.law for s in scenarios)):
                raise InputError("--replicates takes 1 or more, and a data file is one sample. Leave it out.")
            extended = self.replicates > max(scenario.replicates for scenario in scenarios)
            scenarios = [
                _resized(s, self.replicates)
                if s.origin.law and (extended or self.replicates < s.replicates)
                else s
                for s in scenarios
            ]
        return [replace(s, stream=(*s.stream, "reread")) for s in scenarios] if self.reread else scenarios

    @cached_property
    def setup(self) -> RSetup:
        requests = [anchored(request, self.study.folder) for request in self.study.r.packages]
        requests += [anchored(request, Path.cwd()) for request in self.releases]
        needs = {
            package for s in self.scenarios for method in s.methods.values() for package in method.r_packages
        }
        needs |= {s.origin.r_data_set[0] for s in self.scenarios if s.origin.r_data_set}
        return RSetup(tuple(sorted(needs)), tuple(requests))

    @property
    def design(self) -> Design:
        study = self.study
        comparisons, properties, truth_scenarios = study.compare, study.properties, study.require_truth
        if self.only:
            comparisons = [
                c.model_copy(update={"scenarios": kept})
                for c in comparisons
                if (kept := self._kept(c.scenarios))
            ]
            properties = [
                declared.model_copy(
                    update={"scenarios": kept, "methods": self._methods(declared.methods, kept)}
                )
                for declared in properties
                if len(kept := self._kept(declared.scenarios)) > (declared.family == "root_n_rate")
                and self._methods(declared.methods, kept)
            ]
            truth_scenarios = self._kept(truth_scenarios)
        return Design(
            seed=study.seed,
            policy=study.policy,
            margins=study.margins,
            comparisons=tuple(comparisons),
            properties=tuple(properties),
            truth_scenarios=truth_scenarios,
            own_limits=tuple(s.name for s in self.scenarios if s.origin.own_limit),
            scaled_down=any(
                s.replicates < full.replicates for s, full in zip(self.scenarios, self.declared, strict=True)
            ),
        )

    @property
    def remarks(self) -> list[str]:
        """What its matches leave out, and how this run departs from the study as it was declared."""
        remarks = self._shared_work()
        counts = sorted({scenario.replicates for scenario in self.declared if scenario.origin.law})
        if [s.replicates for s in self.scenarios] != [s.replicates for s in self.declared]:
            how = "scaled down to at most" if self.design.scaled_down else "extended to"
            declared = f"{counts[0]:,}" + (f" to {counts[-1]:,}" if counts[1:] else "")
            remarks.append(
                f"This run is {how} {self.replicates:,} replicates a scenario, where the study declares {declared}."
            )
        if self.only:
            remarks.append(f"Only these scenarios were run: {listing([s.name for s in self.scenarios])}.")
        if self.reread:
            remarks.append(
                "This is a re-reading on fresh draws. It stands beside the first reading, and does not replace it."
            )
        return remarks

    @property
    def inputs(self) -> list[Path]:
        """The data files, and the folders from which the user's code may import."""
        paths = set()
        for scenario in self.scenarios:
            paths |= {*scenario.data_files, *(plugin.file.parent for plugin in scenario.plugins)}
            paths |= {scenario.folder for method in scenario.methods.values() if method.loads_user_code}
        return sorted(path.resolve() for path in paths)

    def arguments(self, releases: Sequence[str]) -> list[str]:
        """The options of `samefold run` that declare the same run."""
        words = ["--seed", str(self.study.seed), *["--reread"] * self.reread]
        words += [] if self.replicates is None else ["--replicates", str(self.replicates)]
        words += [word for request in releases for word in ("--r", request)]
        return words + [word for pattern in self.only for word in ("--only", pattern)]

    def describe(self, out: Path) -> dict[str, Any]:
        """The manifest's entries that are fixed before the first fit."""
        study = self.study.model_dump(exclude_unset=True, exclude={"folder"})
        return {
            "name": self.study.name,
            "seed": self.study.seed,
            "replicates": {scenario.name: scenario.replicates for scenario in self.scenarios},
            "reread": self.reread,
            "margins": self.study.margins.model_dump(mode="json"),
            "margins_digest": self.study.margins.digest,
            "study": json.loads(json.dumps(study, default=lambda value: f"<{type(value).__name__}>")),
            "study_folder": None
            if self.study.folder == self.catalogue.studies
            else os.path.relpath(self.study.folder, out.resolve()),
            "options": {
                "replicates": self.replicates,
                "releases": list(self.setup.requests[len(self.study.r.packages) :]),
                "only": list(self.only),
            },
        }

    @classmethod
    def from_manifest(cls, manifest: dict[str, Any], out: Path, catalogue: Catalogue) -> "Declaration":
        folder = (
            catalogue.studies
            if manifest["study_folder"] is None
            else (out.resolve() / manifest["study_folder"]).resolve()
        )
        if "frame" in manifest["study"]["data"]:
            raise InputError(
                f"The run in {out} was made from a data frame. Call `explain()` on that run in Python."
            )
        study, options = (
            catalogue.study.parse({**manifest["study"], "folder": folder}, str(out)),
            manifest["options"],
        )
        return cls(
            study,
            catalogue,
            options["replicates"],
            tuple(options["releases"]),
            tuple(options["only"]),
            manifest["reread"],
            manifest["provenance"]["samefold"],
        )

    def refuse_to_replace(self, earlier: dict[str, Any], out: Path) -> None:
        """A run may be resumed, extended or refitted in its folder. Anything else there would be lost."""
        if "seed" not in earlier:
            return
        now = self.describe(out)
        for key, what in (("name", "the study"), ("seed", "the seed"), ("reread", "reread =")):
            if earlier[key] != now[key]:
                raise InputError(
                    f"{out} holds a run with {what} {earlier[key]!r}, not {now[key]!r}. {_ELSEWHERE}"
                )
        if not earlier["files"] and not any((out / "fits").glob("*")):
            return
        for name, count in earlier["replicates"].items():
            if count > now["replicates"].get(name, 0):
                raise InputError(
                    f"{out} holds a run with {count:,} replicates of {name!r}, and this one has "
                    f"{now['replicates'].get(name, 0):,}. {_ELSEWHERE}"
                )
        if Margins.parse(earlier["margins"], str(out)) != self.study.margins:
            raise InputError(
                f"The margins were fixed when the run in {out} began, and have since changed. {_ELSEWHERE}"
            )

    def _shared_work(self) -> list[str]:
        takers = {
            method.name: method
            for comparison in self.study.compare
            for scenario in self.scenarios
            if selects(comparison.scenarios, scenario.name)
            for sides in [{comparison.subject, comparison.reference}]
            for method in scenario.methods.values()
            if {method.name, method.usage.takes} == sides
        }
        return [
            f"For {listing([name for name, method in takers.items() if method.shares == scope])}: {scope}"
            for scope in dict.fromkeys(method.shares for method in takers.values())
        ]

    def _kept(self, patterns: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(scenario.name for scenario in self.scenarios if selects(patterns, scenario.name))

    def _methods(self, patterns: tuple[str, ...], scenarios: tuple[str, ...]) -> tuple[str, ...]:
        running = dict.fromkeys(name for s in self.scenarios if s.name in scenarios for name in s.methods)
        return tuple(name for name in running if selects(patterns, name))


def _as_in(release: str | None, scenario: Scenario) -> Scenario:
    if release is None:
        return scenario
    methods = {name: m.with_options(**m.former_defaults(release)) for name, m in scenario.methods.items()}
    return replace(scenario, methods=methods)


def _resized(scenario: Scenario, replicates: int) -> Scenario:
    origin = scenario.origin
    # A quick look needs no own limit that is more precise than the mean of its replicates.
    own_limit = (
        min(origin.own_limit, max(replicates * (origin.n or 0), 20_000))
        if replicates < origin.replicates
        else origin.own_limit
    )
    return replace(
        scenario, origin=origin.model_copy(update={"replicates": replicates, "own_limit": own_limit})
    )
