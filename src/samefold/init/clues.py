"""What a column's name and values suggest about it."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from samefold.causal.long.times import is_dated
from samefold.causal.wide.checks import is_binary
from samefold.core.arrays import Floats, Mask
from samefold.core.errors import listing
from samefold.io.columns import days, from_arrow, label_numbers, values_of
from samefold.io.reading.names import plain_name
from samefold.io.reading.storage import Unreadable
from samefold.references.draft import Draft

# For each kind of column, patterns for the whole name without its number, then for any word of it.
_NAMES = {
    "id": (
        r"(u?subj(ect)?|pat(ient)?|person|participant|record|p|pt|s)(id|no|number)?(?<=..)|id",
        "id|identifier|seqn|mrn",
    ),
    "treatment": ("a", r"treat(ed|ment)?|trt|tx|rx|arm|expos(ed|ure)|intervention|therapy|drug|dose"),
    "outcome": ("y", r"outcomes?|events?|death|died|dead|status|response|endpoint|fail(ed|ure)"),
    "censoring": ("c|r|delta", r"(un)?cens(or(ed|ing)?)?|cnsr|obs(erved)?|lost|ltfu|dropout"),
    "competing": ("d", r"compet(e|ing)"),
    "observed": ("delta|r", r"uncens(or(ed)?)?|obs(erved)?"),
    "later event": ("(?!)", r"recur(red|rence)?|relapsed?|progress(ed|ion)|mortality|readmi(tted|ssion)"),
    "no event": ("(?!)", r"alive|living|cens(or(ed)?)?|lost|ltfu|none|no|moved|withdr[ae]wn?"),
    "time": ("t|tstart|start", r"times?|days?|weeks?|months?|years?|visit|wave|period|date"),
    "entry": ("(?!)", r"start|entry|enrol\w*|index|random\w*|baseline|inclu\w*"),
    "exit": ("(?!)", r"end|exit|last|stop|fu|follow\w*"),
    "birth": ("(?!)", r"dob|birth\w*|born"),
    "follow-up": (
        r"t?stop|(fup?|surv|survival|os|event|followup)(time|days|months|years)?|aval|tte|t",
        r"futime|times?|days|months",
    ),
    "weights": (r"(obs|samp(le|ling)|survey|ip|p|s)?(weights?|wts?|wgt)|ipw|sw", "(?!)"),
    "folds": (r"(cv)?folds?(id)?", "folds?"),
    "cluster": (r"(cluster|household|family|litter)(id)?", "cluster"),
    "measure": ("(?!)", r"age|years?|count|num|n|score|dose|days?|visits|size"),
}
# Words that leave a name's meaning as it is: "study arm" is the arm, and "prior therapy" is not the therapy.
_NEUTRAL = re.compile(
    r"study|trial|group|assigned|random(i[sz]ed)?|received|primary|flag|ind(icator)?|is|vital"
)
_MOST_CODES = 6
_MOST_LEVELS = 30


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    values: Floats
    levels: tuple[str, ...]
    dated: bool = False  # `values` are then days

    @cached_property
    def _parts(self) -> tuple[list[str], int | None]:
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", self.name.strip())
        numbered = re.fullmatch(r"(.*?\D)(?:[_. ][tv])?(\d{1,4})", spaced, re.DOTALL)
        words = [plain_name(word) for word in re.findall(r"[^\W_]+", numbered[1] if numbered else spaced)]
        if numbered and words[1:] and words[-1] in ("t", "v"):
            words.pop()
        return words, int(numbered[2]) if numbered else None

    @property
    def stem(self) -> str:
        return "".join(self._parts[0])

    @property
    def number(self) -> int | None:
        """The 1 of A1, A_1 and A.1."""
        return self._parts[1]

    def named(self, kind: str) -> int:
        """3 if the whole name says so, 2 if its words all do, 1 for a word among others, else 0."""
        whole, word = _NAMES[kind]
        if re.fullmatch(whole, self.stem):
            return 3
        words = self._parts[0]
        others = [part for part in words if not re.fullmatch(word, part)]
        if len(others) < len(words):
            return 1 + all(map(_NEUTRAL.fullmatch, others))
        return int(kind == "follow-up" and bool(re.search(r"time$|days$|^dur(ation)?$", self.stem)))

    def is_time_of(self, status: "Column") -> bool:
        """As death_time and dtime are of death, and os_months is of os_status."""
        shared = set(self._parts[0]) & set(status._parts[0])
        return bool(shared) or self.stem in (f"{status.stem}time", f"{status.stem[:1]}time")

    @cached_property
    def missing(self) -> Mask:
        return np.isnan(self.values)

    @cached_property
    def distinct(self) -> Floats:
        return np.unique(self.values[~self.missing])

    @property
    def binary(self) -> bool:
        return not self.levels and is_binary(self.values)

    @property
    def whole(self) -> bool:
        return not self.levels and bool((self.distinct % 1 == 0).all())

    @property
    def looks_coded(self) -> bool:
        return (
            self.whole and 2 < len(self.distinct) <= _MOST_CODES and not (self.named("measure") or self.dated)
        )

    def spelled(self, value: float) -> str | float:
        return self.levels[int(value)] if self.levels else int(value) if value % 1 == 0 else float(value)


Series = list[Column]


def describe(table: pa.Table, draft: Draft) -> list[Column]:
    """The columns that a model could take. `draft` notes the others."""
    unreadable = {f.name: f"they hold {f.type.holds}" for f in table.schema if isinstance(f.type, Unreadable)}
    note_left_out(draft, unreadable)
    columns, levels = from_arrow(table, [name for name in table.column_names if name not in unreadable])
    described = []
    for name, values in columns.items():
        numbers = label_numbers(levels.get(name, ()))
        if name in levels and sorted(numbers.tolist()) == [0, 1]:
            described.append(Column(name, values_of(values, numbers), ()))
        elif pa.types.is_temporal(table[name].type):
            described.append(Column(name, days(table[name]), (), is_dated(table[name])))
        else:
            described.append(Column(name, values, levels.get(name, ())))
    return described


def series(columns: Iterable[Column]) -> list[list[Column]]:
    """Columns that share a name but for its number, in the order of those numbers."""
    groups: dict[object, list[Column]] = defaultdict(list)
    for column in columns:
        groups[column if column.number is None else column.stem].append(column)
    return [sorted(group, key=lambda column: column.number or 0) for group in groups.values()]


def best_named(groups: Iterable[list[Column]], kind: str) -> list[Column]:
    """The series whose name says `kind` most plainly; of equals, the longest and then the first."""
    named = [group for group in groups if group[0].named(kind)]
    return max(named, key=lambda group: (group[0].named(kind), len(group)), default=[])


def unusable(column: Column) -> str:
    """Why a column cannot be a covariate, if it cannot."""
    rows, count = len(column.values), len(column.distinct)
    counts_rows = (
        count == rows and column.whole and not column.dated and bool((np.diff(column.values) > 0).all())
    )
    if counts_rows or (column.named("id") and count > 2):
        return "an identifier"
    if count < 2:
        return "the same in every row" if count else "empty"
    if column.levels and count > min(_MOST_LEVELS, rows / 2):
        return "text with too many values for categories"
    return ""


def design_roles(columns: list[Column]) -> dict[str, Column]:
    """The columns that look like weights, folds and clusters."""
    found: dict[str, Column] = {}
    has_baseline_w = any(column.name.startswith("W") for column in columns)
    for column in columns:
        if not len(column.distinct):
            continue
        # A column called "weight" is more often the subject's own.
        bodily = column.stem in ("weight", "wt") and np.median(column.distinct) > 20
        weighs = (column.named("weights") and not bodily) or (column.name == "w" and has_baseline_w)
        repeats = 1 < len(column.distinct) < len(column.values)
        if column.number is not None or column.missing.any() or column.dated:
            continue
        if weighs and not column.levels and column.distinct[0] > 0:
            found.setdefault("weights", column)
        elif column.named("folds") and repeats:
            found.setdefault("folds", column)
        elif (column.named("cluster") or column.named("id")) and repeats and len(column.distinct) > 2:
            found.setdefault("cluster", column)
    return found


def set_design_roles(draft: Draft, roles: dict[str, Column]) -> None:
    meanings = {"weights": "sampling weights", "folds": "cross-fitting folds", "cluster": "dependent rows"}
    for role, column in roles.items():
        draft.set("data", role, column.name, f"GUESS from the name: it marks {meanings[role]}.")


def note_left_out(draft: Draft, reasons: dict[str, str]) -> None:
    for reason in dict.fromkeys(reasons.values()):
        names = [repr(name) for name in reasons if reasons[name] == reason]
        draft.notes.append(f"Left out, as {reason}: {listing(names, most=40)}.")


CODES = "GUESS: these hold a few whole numbers, taken as categories. Remove any that is a quantity."
FILL = (
    "GUESS: their gaps are filled with the median or the commonest category, and flagged in a new covariate."
)
