"""A method that runs in R: an adapter there, and here the two functions that write its request and read its reply."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from samefold.core.arrays import Floats
from samefold.core.errors import ReceiptError
from samefold.core.fit import Fit
from samefold.core.method import FitContext, Method, Releases
from samefold.core.sample import FOLD, Sample, fold_column
from samefold.io.columns import from_arrow, rows_text, value_digest
from samefold.r.messages import ArrowColumns, Reply, Request

_NO_ANSWER = "R stopped with FitError"  # the class of condition by which a plug-in says so


@dataclass
class Call:
    """An adapter's options, and the columns of the sample that it reads."""

    adapter: str
    options: dict[str, Any]
    columns: list[str]
    packages: list[str] = field(default_factory=list)
    # The folds that R must report having used, if it cross-fits.
    folds: Floats | None = None
    # What the options ask, where they also hold something that depends on this machine or release.
    asked: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class RMethod(Method):
    in_r = True

    @property
    @abstractmethod
    def adapter(self) -> str:
        """Its file in r_runner/adapters."""

    @abstractmethod
    def call(self, sample: Any, options: Any) -> Call: ...

    @abstractmethod
    def read(self, reply: Reply, sample: Any, options: Any, detail: bool) -> Fit: ...

    def finish(self, fit: Fit, sample: Any, options: Any) -> None:
        """Add to a fit what is known of it, whether or not R gave an answer."""

    def check(self, sample: Any, releases: Releases) -> list[str]:
        self.call(sample, self.resolve(sample, releases))
        return []

    def fit(self, sample: Any, context: FitContext) -> Fit:
        return context.in_r(RQuestion(self, sample, context.releases, context.detail))


class RQuestion:
    """One fit: the request that asks for it, and the reading of R's reply."""

    def __init__(self, method: RMethod, sample: Sample, releases: Releases, detail: bool = False) -> None:
        self.method, self.sample, self._options = method, sample, method.resolve(sample, releases)
        self._call = call = method.call(sample, self._options)
        digests = {
            name: value_digest(sample.columns[name], sample.levels.get(name, ())) for name in call.columns
        }
        columns = ArrowColumns(digests, sample.levels_from, {FOLD: fold_column(method.usage.folds)})
        tables = {name: ArrowColumns(table_digests(table)) for name, table in sample.tables.items()}
        self.request = Request(
            call.adapter,
            call.options,
            call.packages,
            columns if digests else None,
            tables,
            sample.seed,
            detail,
            call.asked,
        )

    def read(self, reply: Reply) -> Fit:
        """An error in R is a failed fit; a wrong receipt stops the run."""
        if reply.error is None:
            self._check_folds(reply)
            fit = self.method.read(reply, self.sample, self._options, self.request.detail)
        else:
            fit = Fit(
                [], "failed" if reply.error.lead.startswith(_NO_ANSWER) else "error", quotes=[reply.error]
            )
        fit.faults += reply.faults
        fit.quotes += reply.quotes
        fit.settings, fit.loaded = dict(self._options.__dict__), reply.loaded
        self.method.finish(fit, self.sample, self._options)
        return fit

    def _check_folds(self, reply: Reply) -> None:
        if (folds := self._call.folds) is None:
            return
        used = reply.vectors.get("folds", np.zeros(len(folds)))
        if not np.array_equal(used, folds):
            where = f" in {rows_text(used != folds)}" if used.shape == folds.shape else ""
            raise ReceiptError(
                f"R used other folds than Python{where}, so no comparison would be valid. "
                "This release may not accept supplied folds; choose another with --r."
            )


def table_digests(table: pa.Table) -> dict[str, str]:
    columns, levels = from_arrow(table)
    return {name: value_digest(values, levels.get(name, ())) for name, values in columns.items()}
