"""From an R script to studies that are shown to give its answers."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path

import pandas as pd

from samefold.api.running import Run, run_study
from samefold.catalogue import REFERENCES, declare
from samefold.core.errors import InputError
from samefold.init.confirming import departure, script_table
from samefold.init.script_run import capture
from samefold.init.writing import refuse_to_replace, write_drafts
from samefold.io.private_log import brief
from samefold.r.environment import anchored
from samefold.references.translation import CapturedCall, Translation

MOST_CALLS = 20


@dataclass
class Outcome:
    """What became of one call, or of several that differ only in their plan."""

    calls: list[int]
    function: str
    study: Path | None = None
    answers: pd.DataFrame | None = None  # the script's own
    run: Run | None = None
    refusal: str = ""
    departure: str = ""  # why the study does not give the script's answers
    remarks: list[str] = field(default_factory=list)

    @property
    def label(self) -> str:
        return f"Call{'s' * (len(self.calls) > 1)} {', '.join(map(str, self.calls))} ({self.function})"

    @property
    def exit_status(self) -> int:
        return 2 if self.refusal else int(bool(self.departure))


def from_script(
    script: Path,
    out: Path,
    *,
    r: Sequence[str] = (),
    call: int | None = None,
    time_limit: float | None = None,
    runs: Path = Path("runs"),
) -> Iterator[Outcome]:
    """Write `out`, or numbered studies beside it, and run each into a folder under `runs`."""
    refuse_to_replace(out)  # before the script takes its time
    made: list[tuple[Outcome, Translation]] = []
    refused = []
    for number, record in _calls(script, r, call, time_limit).items():
        outcome = Outcome([number], record["name"][0])
        try:
            _add(made, outcome, _translate(record))
        except InputError as error:
            refused.append(replace(outcome, refusal=str(error)))
    drafts = {}
    for outcome, translation in made:
        alone = len(made) + len(refused) == 1
        outcome.study = out if alone else out.with_stem(f"{out.stem}-{outcome.calls[0]}")
        outcome.answers = script_table(translation.answers, translation.finish())
        outcome.remarks = translation.remarks
        draft = drafts[outcome.study] = translation.draft
        draft.notes += [f"{outcome.label} of {script.name}, as a study.", *translation.remarks]
        draft.set_role("packages", [_seen_from(out.parent, request) for request in r], table="r")
    write_drafts(drafts)
    yield from refused
    for outcome, translation in made:
        yield _confirmed(outcome, translation, script, runs)


def _calls(
    script: Path, r: Sequence[str], call: int | None, time_limit: float | None
) -> dict[int, CapturedCall]:
    if not script.is_file():
        raise InputError(f"{script}: there is no such file. Check the path.")
    records = dict(enumerate(capture(script, r, call or MOST_CALLS + 1, time_limit), 1))
    if not records:
        raise InputError(
            f"{script} finished no call to ltmle, ltmleMSM, lmtp_tmle, lmtp_sdr or lmtp_survival. If it only "
            "defines a function, add a line that calls it. A call made in another R session is not seen."
        )
    if call is None and len(records) > MOST_CALLS:
        raise InputError(f"{script} makes more than {MOST_CALLS} calls. Choose one with --call K.")
    if call is not None and call not in records:
        raise InputError(f"{script} makes {len(records)} call(s), so there is no call {call}. Lower --call.")
    return records if call is None else {call: records[call]}


def _translate(record: CapturedCall) -> Translation:
    if "unreadable" in record:
        raise InputError(
            f"it cannot be read: {record['unreadable'][0]}. Try the pinned release, without --r."
        )
    (folder,) = (
        folder for folder, reference in REFERENCES.items() if record["name"][0] in reference.functions
    )
    translation: Translation = import_module(f"{folder}.capture").translate(record)
    return translation


def _add(made: list[tuple[Outcome, Translation]], outcome: Outcome, new: Translation) -> None:
    """Join an earlier call that had the same rows, folds and options, or else stand alone."""

    def settings(translation: Translation) -> object:
        return translation.columns, {name: table for name, table in translation.draft.tables.items() if name}

    for earlier, old in made:
        means_only = all(answer.kind == "mean" for answer in old.answers + new.answers)
        if means_only and settings(old) == settings(new):
            earlier.calls += outcome.calls
            if new.plans[0] not in old.plans:
                old.answers += [replace(answer, plan=len(old.plans)) for answer in new.answers]
                old.plans += new.plans
            if old.alone and old.plans[1:]:
                old.draft.set("", "contrasts", [], old.alone)
            return
    made.append((outcome, new))


def _seen_from(folder: Path, request: str) -> str:
    """A request as the study must spell it, since a source folder there is relative to the study."""
    return anchored(request, Path(os.path.relpath(Path.cwd(), folder))) if folder != Path() else request


def _confirmed(outcome: Outcome, translation: Translation, script: Path, runs: Path) -> Outcome:
    """Run the study against the script's answers. If it departs, mark it so that no run of it passes."""
    assert outcome.study is not None

    def object_to(results: pd.DataFrame) -> list[str]:
        if found := departure(outcome.answers, results):
            outcome.departure = " ".join([found, *translation.doubts])
        return [f"This study does not reproduce {script.name}: {found}"] * bool(found)

    try:
        outcome.run = run_study(declare(outcome.study), runs / outcome.study.stem, object_to=object_to)
    except InputError as error:
        return replace(outcome, refusal=f"{outcome.study} was written, but cannot run. {error}")
    if outcome.departure:
        translation.draft.set(
            "", "unreproduced", outcome.run.verdicts.objections[-1], "No run passes while this stands."
        )
        write_drafts({outcome.study: translation.draft})
        outcome.departure = " ".join([outcome.departure, *brief(outcome.run.private)])
    return outcome
