"""One captured call on its way to a study, and what the calls of both packages have in common."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samefold.causal.options.learner_names import SHARED_LEARNERS
from samefold.causal.wide.ordering import unused_name
from samefold.core.errors import InputError
from samefold.io.reading.storage import categories
from samefold.references.draft import Draft

CapturedCall = dict[str, Any]  # see r_runner/init_calls.R; R has no scalars, so each is a list of one
Values = list[Any]  # a column: numbers or text, and None where it is missing
Planned = dict[str, Values]  # by treatment
_MOST_LEVELS = 10


class Refusal(InputError):
    """An argument that a study cannot express."""

    def __init__(self, argument: str, problem: str) -> None:
        super().__init__(f"the argument `{argument}` {problem}")


@dataclass(frozen=True)
class Answer:
    """What the script got for one estimand. Plans are counted from 0, since they are named last."""

    values: Sequence[float | None]  # estimate, standard error, lower and upper limit
    kind: str = "mean"
    plan: int = 0
    suffix: str = ""  # for a coefficient, its whole name


@dataclass
class Translation:
    function: str
    columns: dict[str, Values]
    plans: list[Planned]
    levels: dict[str, list[str]]  # of the factors, in their own order
    draft: Draft = field(default_factory=Draft)
    answers: list[Answer] = field(default_factory=list)
    # Why the study may not give the script's answer, though every argument was carried over.
    doubts: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    numbered_plans: bool = False  # where a working model's summaries go by their numbers
    shifts: bool = True  # whether the function takes a plan that reads the natural treatment
    alone: str = ""  # why plans that the script fitted one at a time get no contrast

    def add_column(self, wanted: str, values: Values) -> str:
        name = unused_name(wanted.replace("`", ""), self.columns)
        self.columns[name] = values
        return name

    def add_role(self, role: str, wanted: str, values: Values | None, comment: str) -> None:
        if values:
            self.draft.set("data", role, self.add_column(wanted, values), comment)

    def is_binary(self, name: str) -> bool:
        return set(self.columns[name]) <= {0, 1, None}

    def set_learners(self, mechanism: list[Any], regressions: list[Any], default: str) -> None:
        if mechanism == regressions == [default]:
            return
        learners = mechanism if mechanism == regressions else {"treatment": mechanism, "outcome": regressions}
        if all(entry in (*SHARED_LEARNERS, *SHARED_LEARNERS.values()) for entry in mechanism + regressions):
            self.draft.set_option("learners", learners)
        else:
            self.draft.set("methods.r", "learners", learners)
            comment = "These learners exist only in R, so Python takes R's predictions and does the rest."
            self.draft.set("methods.python", "takes", "r", comment)
            self.doubts.append("A learner that draws random numbers draws others in the study.")
        if len(mechanism) > 1 or len(regressions) > 1:
            self.doubts.append(
                "The script's Super Learner drew its inner folds at random; the study gives both sides the same ones."
            )

    def finish(self) -> list[str]:
        """Write the plans and the rows into the draft, and return the plans' names."""
        names: list[str] = []
        for number, planned in enumerate(self.plans, 1):
            steps = [self._step(treatment, values) for treatment, values in planned.items()]
            name = "" if self.numbered_plans else _plan_name(steps)
            names.append(name if name and name not in names else f"plan_{number}")
            if None in steps:
                made = [self.add_column(f"{names[-1]}_{t}", values) for t, values in planned.items()]
                self.draft.set(
                    "plans", names[-1], {"columns": made}, "As the script evaluated it, row by row."
                )
            else:
                self.draft.set("plans", names[-1], steps if len(set(steps)) > 1 else (*steps, "natural")[0])
        self.draft.rows = pa.table(
            {name: _array(values, self.levels.get(name)) for name, values in self.columns.items()}
        )
        return names

    def _step(self, treatment: str, planned: Values) -> float | str | None:
        """A plain value, shift or recoding that gives exactly these values, if there is one."""
        pairs = {pair for pair in zip(self.columns[treatment], planned, strict=True) if None not in pair}
        values = {value for _, value in pairs}
        if len(values) == 1 and self.is_binary(treatment):
            return values.pop()  # type: ignore[no-any-return]
        if not self.shifts or not pairs or "`" in treatment:
            return None
        if all(natural == value for natural, value in pairs):
            return "natural"
        natural, value = min(pairs)
        if isinstance(value, str):
            if not all(re.fullmatch(r"[\w .+-]+", level) for pair in pairs for level in pair):
                return None
            if len(values) == 1:
                return repr(value)
        else:
            shift = float(f"{value - natural:.9g}")
            if all(natural + shift == value for natural, value in pairs):
                return f"`{treatment}` {'+' if shift > 0 else '-'} {abs(shift):.9g}"
        # As columns, a recoding that moves everyone would be refused as a plan that nobody follows.
        if len(dict(pairs)) == len(pairs) <= _MOST_LEVELS and all(old != new for old, new in pairs):
            cases = [f"{new!r} if `{treatment}` == {old!r} else " for old, new in sorted(pairs)]
            return f"{''.join(cases)}`{treatment}`"
        return None


def _plan_name(steps: Sequence[float | str | None]) -> str:
    names: Mapping[object, str] = {0: "never", 1: "always", "natural": "as_is"}
    return names.get(steps[0], "") if len(set(steps)) == 1 else ""


def _array(values: Values, levels: list[str] | None) -> Any:
    is_text = any(isinstance(value, str) for value in values)
    if is_text and levels:
        return categories(pc.index_in(pa.array(values), pa.array(levels)), pa.array(levels))
    return pa.array(values) if is_text else pa.array(np.array(values, float), from_pandas=True)


def refuse_unknown(record: CapturedCall, known: Collection[str]) -> None:
    for argument in record["given"]:
        if argument not in known:
            raise Refusal(argument, "has no option in samefold. Remove it from the call.")


def learners(library: list[list[CapturedCall]], argument: str) -> list[Any]:
    """A SuperLearner library, as a study spells it."""
    entries: list[Any] = []
    for members in library:
        names: list[str] = []
        for member in members:
            (name,), (package,) = member["name"], member["package"]
            if name != "glm" and (not package or (names and package != "SuperLearner")):
                raise Refusal(
                    argument,
                    f"names {name}, which the script defines itself. Use one of SuperLearner's own; a study can "
                    'give it settings, as in { use = "SL.ranger", "num.trees" = 100 }.',
                )
            names.append(name if package in ("", "SuperLearner") else f"{package}::{name}")
        entries.append({"use": names[0], "screens": names[1:]} if names[1:] else names[0])
    return entries
