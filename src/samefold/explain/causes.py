"""From two sides' fits to an explanation: the stage where they part, and the switches that close the gap."""

from dataclasses import dataclass
from typing import Any

from samefold.causal.estimators.registry import PYTHON_METHODS
from samefold.causal.options.presets import resolve
from samefold.causal.options.switches import SWITCHES, Options
from samefold.causal.wide.cohort import Cohort
from samefold.core.method import Method, Releases
from samefold.core.sample import Sample
from samefold.explain.gaps import SOLVER_SIZED, Tolerances
from samefold.explain.search import Found, Search, Setting
from samefold.explain.stages import Shown
from samefold.references.reference import PackageMethod
from samefold.verdicts.design import PARTS

_NO_SEARCH = "No search of switches is made for these methods. Compare their resolved settings in the report."


@dataclass(frozen=True)
class Side(Shown):
    method: Method
    options: Any  # as resolved

    @property
    def setting(self) -> Setting | None:
        """How the engine would compute this side, if that is known."""
        method = self.method
        if not isinstance(self.options, Options) or method.loads_user_code:
            return None
        in_r = isinstance(method, PackageMethod) and (
            method.function.counterpart or vars(self.options)["estimator"]
        )
        use = in_r or method.usage.use
        return Setting(method.usage.model_copy(update={"use": use}), self.options, self.sample)


@dataclass(frozen=True)
class Cause:
    findings: list[str]
    switches: dict[str, Any]
    method: str = ""


def find_cause(
    subject: Side, reference: Side, whole: Sample, tolerances: Tolerances, releases: Releases, seconds: float
) -> Cause:
    unsearched = Cause(_solver_sized(subject, reference, tolerances) or [_NO_SEARCH], {})
    if not isinstance(whole, Cohort):
        return unsearched
    # The side to change is Python's if there is one, since R has no switches.
    base, goal = sorted((subject, reference), key=lambda side: (side.setting is None, side.method.in_r))
    setting = base.setting or Setting(
        base.method.usage.model_copy(update={"use": "tmle"}), resolve(Options(), base.sample), base.sample
    )
    if base.setting is None and not base.method.plugin:
        return unsearched
    search = Search(setting, whole, goal.fit, tolerances, releases, seconds)
    found = search.towards(goal.setting) if goal.setting else None
    if found is None and (goal.method.plugin or search.fit({}) is not None):
        found = search.blindly()
    if found is None:
        return Cause(_unexplained(base, goal, search) + _solver_sized(base, goal, tolerances), {})
    if base.setting and not base.method.in_r and not goal.method.plugin and found.exact:
        return _python_can_follow(base, goal, found)
    return _engine_reproduces(base, goal, setting, found, tolerances)


def _meanings(found: Found) -> list[str]:
    return [f"`{name}`: {SWITCHES[name].meaning}" for name in found.changes if name in SWITCHES]


def _python_can_follow(base: Side, goal: Side, found: Found) -> Cause:
    count = len(found.changes)
    closing = "This switch closes" if count == 1 else f"These {count} switches close"
    needed = (
        ""
        if count == 1
        else ", and none can be left out"
        if found.minimal
        else ", though not all may be needed"
    )
    findings = [f"{closing} the gap on this replicate{needed}.", *_meanings(found)]
    package = goal.options.conventions if goal.method.in_r else None
    if package and package != base.options.conventions:
        findings.append(
            f'`conventions = "{package}"` gives every switch that you do not set the value that {package} has.'
        )
    return Cause(findings, found.changes, base.name)


def _engine_reproduces(
    base: Side, goal: Side, setting: Setting, found: Found, tolerances: Tolerances
) -> Cause:
    findings = []
    if found.changes:
        start = f"{base.name}'s settings" if base.setting else "its defaults"
        findings.append(
            f"The built-in engine {'reproduces' if found.exact else 'comes close to'} {goal.name} "
            f"when it departs from {start} in {', '.join(found.changes)}."
        )
        findings += _meanings(found)
    if not found.exact and base.setting is None:
        # What remains lies between the engine and one side, and says nothing of the gap between the two.
        findings += [f"The built-in engine comes close to {goal.name} with its defaults."] * (
            not found.changes
        )
        findings += _solver_sized(base, goal, tolerances)
    elif not found.exact:
        gaps = [gap for part, gap in tolerances.gaps(found.fit, goal.fit).items() if part in PARTS]
        gap = max(gaps, key=lambda gap: gap.size / gap.se if gap.size else 0)
        findings.append(
            f"No switch closes the gap that remains between the engine and {goal.name}: {gap.size:.2g} in "
            f"{gap.estimand}, under {SOLVER_SIZED:.0%} of its standard error. {_solver_advice(goal)}"
        )
    elif not found.changes:
        findings.append(
            f"The built-in engine reproduces {goal.name} with no switch changed, and {base.name} departs from both."
        )
    if not found.changes or (base.setting and not base.method.in_r):
        return Cause(findings, found.changes, base.name)
    takes = PYTHON_METHODS[setting.usage.use].options.model_fields
    given = (
        {name: value for name, value in base.method.options.given().items() if name in takes}
        if base.setting
        else {}
    )
    package = {"conventions": setting.options.conventions} if setting.options.conventions else {}
    return Cause(
        findings, {"use": setting.usage.use, **package, **given, **found.changes}, f"like_{goal.name}"
    )


def _solver_sized(one: Side, other: Side, tolerances: Tolerances) -> list[str]:
    if not tolerances.nearly_agree(one.fit, other.fit):
        return []
    return [
        f"The gap between the two is under {SOLVER_SIZED:.0%} of a standard error. {_solver_advice(one, other)}"
    ]


def _solver_advice(*sides: Side) -> str:
    """Only users' own code has a solver that can be tightened."""
    theirs = " or ".join(side.name for side in sides if side.method.loads_user_code)
    cause = "A solver that stops early could cause that, and so could a small difference of convention."
    return f"{cause} If {theirs} has a tolerance or a default penalty, look there first." if theirs else cause


def _unexplained(base: Side, goal: Side, search: Search) -> list[str]:
    if search.out_of_time:
        return ["The search for switches that close the gap ran out of time."]
    finding = f"No set of switches that was tried makes the built-in engine give {goal.name}'s numbers."
    can_take = base.setting and not base.method.in_r and not base.method.usage.takes
    if can_take and goal.method.in_r and getattr(goal.options, "learners", None) is not None:
        finding += (
            f' If the learners differ between the languages, `takes = "{goal.name}"` hands its predictions to '
            f"{base.name}, so that only the estimator's logic is compared."
        )
    return [finding]
