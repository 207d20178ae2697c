"""The treatment, the outcome and the follow-up time: given, plain from their names, or else asked for."""

from dataclasses import dataclass

from samefold.core.errors import InputError
from samefold.init import clues
from samefold.init.asking import (
    NONE,
    Doubt,
    Given,
    Unsure,
    named_by,
    one_named_by,
    plainly_named,
    spelled,
)
from samefold.init.clues import Column, Series
from samefold.init.shape import Subjects

MOST_STATUSES = 5


@dataclass(frozen=True)
class Roles:
    treatment: Series
    outcome: Series
    events: list[str]  # the statuses that --outcome NAME=VALUE gives
    ended: Column | None  # one time for each subject, at which follow-up ended
    comments: dict[str, str]


def choose_roles(columns: list[Column], subjects: Subjects | None, given: Given) -> Roles:
    """`subjects` is None where each row is one."""
    taken = (subjects.id, subjects.time, subjects.stop) if subjects else ()
    free = [column for column in columns if column not in taken]
    groups = [[column] for column in free] if subjects else clues.series(free)
    groups = [group for group in groups if not all(map(clues.unusable, group))]
    if len(groups) < 2:
        raise InputError(
            "A study needs a treatment and an outcome, and fewer than two columns vary. Check the file."
        )
    name, _, events = (given.outcome or "").partition("=")
    if any(column.name == given.outcome for column in free):
        name, events = given.outcome or "", ""
    treatment = named_by("treatment", given.treatment, free) if given.treatment else []
    outcome = named_by("outcome", name, free) if name else []
    if shared := set(treatment) & set(outcome):
        raise InputError(f"--treatment and --outcome both name {shared.pop().name!r}. Change one.")
    if subjects and max(len(treatment), len(outcome)) > 1:
        raise InputError("In long data, --treatment and --outcome each take one column.")
    groups = [group for group in groups if {*treatment, *outcome}.isdisjoint(group)]
    treatment = treatment or plainly_named(groups, "treatment")
    groups = [group for group in groups if group != treatment]
    outcome = outcome or _outcome(groups, timed=bool(subjects))
    groups = [group for group in groups if group != outcome]
    doubts = [
        Doubt(role, f"Which column is the {role}?", _candidates(groups, role))
        for role, found in (("treatment", treatment), ("outcome", outcome))
        if not found
    ]
    if doubts:
        raise Unsure(*doubts)
    others = [c for c in free if c not in (*treatment, *outcome) and not (subjects and subjects.varies(c))]
    is_status = len(outcome) == 1 and len(outcome[0].distinct) <= MOST_STATUSES and len(treatment) == 1
    ended = _follow_up_time(outcome[0], others, subjects, given) if is_status else None
    if given.time not in (None, NONE) and not (subjects or ended):
        raise InputError(
            "--time is when each of a subject's rows was measured, or the follow-up time of one event. Here no "
            "identifier repeats, and the outcome is no status. Name the subject with --id, or leave --time out."
        )
    comments = {
        role: "" if getattr(given, role) else "GUESS from the name." for role in ("treatment", "outcome")
    }
    return Roles(treatment, outcome, events.split(",") if events else [], ended, comments)


def _outcome(groups: list[Series], timed: bool) -> Series:
    if any(group[0].named("outcome") > 1 for group in groups):
        return plainly_named(groups, "outcome")
    # Beside a follow-up time, a column for censoring is the status.
    if timed or any(group[0].named("follow-up") > 1 for group in groups):
        return plainly_named([group for group in groups if len(group) == 1 and group[0].binary], "censoring")
    return []


def _candidates(groups: list[Series], role: str) -> list[str]:
    """The likeliest first: by name, and then a treatment of two values or an outcome late in the file."""
    numeric = [group for group in reversed(groups) if not group[0].dated]
    likely = sorted(groups, key=lambda group: len(group[0].distinct) != 2) if role == "treatment" else numeric
    return [spelled(group) for group in sorted(likely, key=lambda group: -group[0].named(role))]


def _follow_up_time(
    status: Column, columns: list[Column], subjects: Subjects | None, given: Given
) -> Column | None:
    if given.time == NONE or (subjects and subjects.stop):
        return None
    times = [column for column in columns if not column.levels and len(column.distinct) > 2]
    if given.time and not subjects:
        return one_named_by("time", given.time, times)
    if subjects and subjects.varies(status) and not any(c.named("follow-up") > 1 for c in times):
        return None  # the rows themselves say when
    several_dates = sum(column.dated for column in times) > (not subjects)
    times = [c for c in times if (several_dates if c.dated else c.named("follow-up") and c.distinct[0] >= 0)]
    stated = [c for c in times if c.name == given.time]
    partners = [column for column in times if column.is_time_of(status) and not column.missing.any()]
    ends = [column for column in times if column.dated and column.named("exit") and not column.missing.any()]
    plain = plainly_named([[column] for column in times], "follow-up") if status.stem != "y" else []
    for found in (stated, partners, plain, ends):
        if len(found) == 1:
            return found[0]
    if times and not subjects:
        question = (
            f"If {status.name!r} is how follow-up ended, which column says when? If not, answer {NONE!r}."
        )
        raise Unsure(Doubt("time", question, [*(column.name for column in times), NONE]))
    if times and not given.time:
        question = f"Which column says when follow-up ended in {status.name!r}?"
        raise Unsure(Doubt("time", question, [column.name for column in times]))
    return None
