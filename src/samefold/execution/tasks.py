"""A task: some replicates of one scenario. It reuses every fit that it is handed, and makes the rest."""

import hashlib
import json
import math
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from samefold.core.errors import FitError
from samefold.core.files import json_digest
from samefold.core.fit import Estimate, Fit
from samefold.core.loaded import Loaded
from samefold.core.method import Method
from samefold.core.sample import Sample
from samefold.execution import old_store
from samefold.execution.records import CONTENT_VERSION, FINAL, Record, answer_digest, fit_bytes, stored_fit
from samefold.execution.sampling import OWN_LIMIT
from samefold.execution.workers import Attempt, Workers
from samefold.r.messages import Reply
from samefold.r.r_method import RMethod, RQuestion, table_digests
from samefold.study.scenarios import Scenario

_REPORT_EVERY = 1.0  # seconds; at most this much finished work is lost with the process
_NO_ESTIMATE = Estimate("", math.nan, math.nan, math.nan, math.nan, math.nan)
_ABANDONED = "Not attempted, because this method failed on all of its first replicates."


class InHand(NamedTuple):
    """A sample that need not be drawn. Its fits are reported whole."""

    sample: Sample
    known: Mapping[str, Fit]  # by method: fits that need not be made
    stages: bool  # whether R's are wanted
    private: bool  # whether others' text may quote real rows


@dataclass(frozen=True)
class Task:
    scenario: Scenario
    replicates: range
    stored: dict[str, Record] = field(default_factory=dict)  # the fits that need not be made again, by key
    loaded: dict[str, Loaded] = field(default_factory=dict)  # what they cite, by digest
    abandoned: frozenset[str] = frozenset()  # methods whose first replicates all failed
    only: str | None = None  # the one method to fit, besides any whose tables it takes
    storing: bool = False  # whether new fits are to be stored
    in_hand: InHand | None = None  # for its one replicate


@dataclass
class Report:
    """What a task has done since its last report."""

    replicates: int = 0  # that it has finished
    fits: int = 0
    reused: int = 0
    rows: list[dict[str, Any]] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)  # of the new fits
    loaded: dict[str, Loaded] = field(default_factory=dict)  # by the digest that rows and records cite
    private: list[str] = field(default_factory=list)  # the texts that were withheld from the rows
    whole: dict[str, Fit] = field(default_factory=dict)  # by method, for a sample in hand

    def extend(self, later: "Report") -> None:
        for name in ("replicates", "fits", "reused", "rows", "records", "private"):
            setattr(self, name, getattr(self, name) + getattr(later, name))
        self.loaded |= later.loaded
        self.whole |= later.whole


class _Outcome(NamedTuple):
    fit: Fit
    seconds: float = 0.0
    key: str = ""  # empty for a fit that is not to be stored
    stored: Record | None = None
    attempt: Attempt | None = None


def perform(task: Task, workers: Workers, deadline: float = math.inf) -> Iterator[Report]:
    """Past the `deadline`, on the monotonic clock, it stops after the replicate in hand."""
    try:
        batch, reported = _Batch(task, workers), time.monotonic()
        for replicate in task.replicates:
            for _ in batch.fit_each_method(replicate):
                if time.monotonic() - reported > _REPORT_EVERY:
                    yield batch.take_report()
                    reported = time.monotonic()
            if time.monotonic() > deadline:
                break
        yield batch.take_report()
    except OSError as error:
        error.filename = error.filename or tempfile.gettempdir()  # the only place that a task writes
        raise


class _Batch:
    def __init__(self, task: Task, workers: Workers) -> None:
        fitted = task.scenario.narrowed([task.only]) if task.only else task.scenario
        self._task, self._workers, self._methods = task, workers, fitted.methods
        self._suppliers = {method.usage.takes for method in self._methods.values()}
        self._samples: dict[int, Sample | FitError] = {}  # drawn ahead only for R, which reads one file
        self._positions: dict[int, int] = {}  # in that file
        self._report = Report()
        self._contexts: dict[str, str] = {}
        self._digests: dict[tuple[object, ...], str] = {}  # of the views of the sample in hand
        self._has_format_1 = any(record.lineage == old_store.LINEAGE for record in task.stored.values())
        workers.turn_to(task.scenario)
        if fitted.in_r:
            self._samples = {replicate: self._draw(replicate) for replicate in task.replicates}
            drawn = {number: sample for number, sample in self._samples.items() if isinstance(sample, Sample)}
            if drawn:
                self._samples |= dict(zip(drawn, workers.share(list(drawn.values())), strict=True))
                self._positions = {replicate: position for position, replicate in enumerate(drawn)}

    def take_report(self) -> Report:
        report, self._report = self._report, Report()
        return report

    def fit_each_method(self, replicate: int) -> Iterator[None]:
        sample = self._samples.pop(replicate) if replicate in self._samples else self._draw(replicate)
        fits: dict[str | None, Fit] = {}
        self._digests.clear()
        for name, method in self._methods.items():
            outcome = self._outcome(method, replicate, sample, fits.get(method.usage.takes))
            fits[name] = outcome.fit
            self._add(method, replicate, sample, outcome)
            yield
        self._report.replicates += 1

    def _draw(self, replicate: int) -> Sample | FitError:
        if self._task.in_hand:
            return self._task.in_hand.sample
        try:
            return self._workers.sampler(self._task.scenario).sample(replicate)
        except FitError as error:
            return error

    def _outcome(
        self, method: Method, replicate: int, sample: Sample | FitError, taken: Fit | None
    ) -> _Outcome:
        if method.name in self._task.abandoned:
            return _Outcome(Fit([], "error", [_ABANDONED]))
        if not isinstance(sample, Sample):
            return _Outcome(Fit([], "failed", [str(sample).partition(": ")[2]]))
        view = method.view(sample)
        if (in_hand := self._task.in_hand) and method.name in in_hand.known:
            return _Outcome(in_hand.known[method.name])
        if taken is not None:
            if not taken.tables:
                notes = [f"The method {method.usage.takes!r} made no table to take.", *taken.notes]
                status = taken.status if taken.status == "failed" else "error"
                return _Outcome(Fit([], status, notes, quotes=taken.quotes))
            view = replace(view, tables=taken.tables)
        if isinstance(method, RMethod):
            return self._in_r(method, replicate, view)
        return self._in_python(method, replicate, view)

    def _in_python(self, method: Method, replicate: int, view: Sample) -> _Outcome:
        key, gives = self._python_key(method, replicate, view), method.name in self._suppliers
        stored = self._task.stored.get(key)
        if stored and not gives:  # tables are quick to make again, and are not stored
            fit = stored_fit(stored.content)
            fit.loaded = self._task.loaded.get(stored.loaded)
            return _Outcome(fit, stored.seconds, key, stored)
        method, started = method.without_variance() if replicate == OWN_LIMIT else method, time.perf_counter()
        fit = self._workers.fit(Attempt(self._workers, method, gives), view)
        return _Outcome(fit, stored.seconds if stored else time.perf_counter() - started, key, stored)

    def _in_r(self, method: RMethod, replicate: int, view: Sample) -> _Outcome:
        task, gives = self._task, method.name in self._suppliers
        revision = self._workers.revisions[method.adapter]
        may_be_older = self._has_format_1 and revision == old_store.REVISION and not gives
        environment = self._workers.environment.digest if may_be_older else ""
        if earlier := may_be_older and task.stored.get(
            old_store.key(task.scenario, method, replicate, view, environment)
        ):
            return _Outcome(stored_fit(earlier.content), earlier.seconds, earlier.key, earlier)
        key, stored = "", None

        def recall(question: RQuestion) -> Reply | None:
            nonlocal key, stored
            key = _key([method.lineage, revision, question.request.digest()])
            if key in task.stored and task.stored[key].detail >= question.request.detail:
                stored = task.stored[key]
            return stored and Reply.from_bytes(stored.content, task.loaded[stored.loaded])

        detail, started = gives or bool(task.in_hand and task.in_hand.stages), time.perf_counter()
        attempt = Attempt(self._workers, method, detail, self._positions.get(replicate, 0), recall)
        fit = self._workers.fit(attempt, view)
        seconds = stored.seconds if stored else time.perf_counter() - started
        return _Outcome(
            fit, seconds, key if attempt.reply and not attempt.reply.error else "", stored, attempt
        )

    def _python_key(self, method: Method, replicate: int, view: Sample) -> str:
        if method.name not in self._contexts:
            followed = method.libraries(self._workers.releases_for(method))
            described = [self._task.scenario.name, method.lineage, view.roles.model_dump(), followed]
            self._contexts[method.name] = json_digest(repr(described))
        seen = (method.usage.folds, method.plugin is None, method.usage.weighted, method.usage.known)
        if seen not in self._digests:
            self._digests[seen] = view.digest(view.deciding_columns(every=bool(method.plugin)))
        tables = {name: table_digests(table) for name, table in view.tables.items()}
        question = (view.seed, *view.question)
        return _key([self._contexts[method.name], replicate, self._digests[seen], question, tables])

    def _add(self, method: Method, replicate: int, sample: Sample | FitError, outcome: _Outcome) -> None:
        fit, report, scenario = outcome.fit, self._report, self._task.scenario.name
        if in_hand := self._task.in_hand:
            report.whole[method.name] = fit
        private = bool(fit.quotes) and (in_hand or self._workers.sampler(self._task.scenario)).private
        if fit.status == "ok" and not all(
            math.isfinite(e.estimate) and not math.isinf(e.se) for e in fit.estimates
        ):
            notes = ["An estimate or standard error is not finite.", *fit.notes]
            fit = replace(fit, estimates=[], status="failed", notes=notes)
        if private:
            where = f"{method.name} in {scenario}, replicate {replicate}"
            report.private += [f"{where}: {quote}" for quote in fit.quotes if quote != quote.withheld()]
            fit = replace(fit, quotes=[quote.withheld() for quote in fit.quotes])
        if replicate:
            fit = replace(fit, settings={})
        loaded = fit.loaded.digest if fit.loaded else ""
        if fit.loaded and loaded not in self._task.loaded:
            report.loaded[loaded] = fit.loaded
        report.fits += 1
        report.reused += outcome.stored is not None
        wanted = self._task.storing or method.loads_user_code
        if wanted and outcome.key and not outcome.stored and fit.status in FINAL:
            answer = answer_digest(fit) if method.loads_user_code else ""
            attempt = outcome.attempt
            detail = bool(attempt and attempt.detail)
            content = (
                _content(fit, attempt.reply if attempt else None, private) if self._task.storing else b""
            )
            place = (outcome.key, scenario, replicate, method.lineage)
            report.records.append(Record(*place, loaded, answer, detail, outcome.seconds, content))
        common = {
            "scenario": scenario,
            "replicate": replicate,
            "method": method.name,
            "seconds": outcome.seconds,
            "outcome_range": sample.outcome_range if isinstance(sample, Sample) else math.nan,
            "loaded": loaded,
            "settings": json.dumps(fit.settings, default=repr) if replicate == 0 else "",
        }
        report.rows += _rows(fit, common)


def _rows(fit: Fit, common: dict[str, Any]) -> Iterator[dict[str, Any]]:
    common |= {"status": fit.status, "message": "\n".join(fit.messages), "faults": ",".join(fit.faults)}
    for estimate in fit.estimates or [_NO_ESTIMATE]:
        numbers = {
            name: float(getattr(estimate, name)) for name in ("estimate", "se", "lower", "upper", "df")
        }
        extras = {name: float(value) for name, value in estimate.extras.items()}
        yield {**extras, **common, "estimand": estimate.estimand, "scale": estimate.scale, **numbers}


def _content(fit: Fit, reply: Reply | None, private: bool) -> bytes:
    return (reply.withheld() if private else reply).to_bytes() if reply else fit_bytes(fit)


def _key(parts: list[object]) -> str:
    return hashlib.sha256(repr([CONTENT_VERSION, *parts]).encode()).hexdigest()[:32]
