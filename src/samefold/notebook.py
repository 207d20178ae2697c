"""R inside this process, through rpy2, for notebooks that want the live fit.

It runs the same adapters as the workers and checks the same receipts. It is no faster, it cannot enforce a
time limit, and a crash in R ends Python.
"""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from samefold.api.running import Run, run_study
from samefold.catalogue import declare
from samefold.causal.layouts import Study
from samefold.core.errors import FitError, InputError, ReceiptError, SetupError, suggest
from samefold.core.files import shipped
from samefold.execution.refitting import FitKey, refit
from samefold.execution.workers import Workers
from samefold.io.processes.scratch import Scratch
from samefold.r.environment import REnvironment, ensure, pinned_sources, with_on_demand
from samefold.r.messages import Reply, Request
from samefold.r.receipts import Receipts
from samefold.study.declaration import RSetup

_RESTART = "Restart Python, or use `samefold.run`, whose R runs in processes of its own."
_LOAD_ADAPTERS = """function(path) {
  runner <- new.env(parent = globalenv())
  sys.source(path, runner, chdir = TRUE)
  runner
}"""
_embedded: "EmbeddedR | None" = None


class EmbeddedR:
    """An engine for `run_study`. A process can hold one R, for good, so get it from `engine`."""

    def __init__(self, environment: REnvironment) -> None:
        self.environment = environment
        self._scratch = Scratch()
        self._receipts = Receipts(environment, self._scratch.folder)
        self._r = _start(environment, self._scratch.folder)
        self._runner = self._r.evalr(_LOAD_ADAPTERS)(str(shipped("r_runner") / "answer.R"))
        self.call(Request("nothing", {}, ["arrow"]))

    def call(self, request: Request, time_limit: float | None = None) -> Reply:
        if request.adapter == "plugin":
            raise InputError(
                "An R plug-in needs an R process of its own. Run this study with `samefold.run`."
            )
        header, numbers = self._runner["answer"](request.encode().decode())
        # rpy2 exposes the memory of doubles, and not that of raw bytes.
        doubles = self._r.baseenv["readBin"](numbers, "double", len(numbers) // 8, endian="little")
        try:
            return self._receipts.checked_reply(request, header[0].encode(), bytes(doubles.memoryview()))
        except (ReceiptError, SetupError):
            # R reports each package once, and this R cannot be replaced, so have it report them all again.
            self._runner["reported_packages"] = self._r.baseenv["new.env"]()
            raise

    @property
    def live(self) -> list[Any]:
        """The objects that the package returned in the last fit, one for each call of it."""
        from rpy2 import robjects

        seen = self._runner["seen"]
        return list(robjects.ListVector(seen["live"])) if "live" in seen else []


def engine(packages: Sequence[str] = ()) -> EmbeddedR:
    """This process's R: lmtp and ltmle, with `packages` laid over them. It starts on first use."""
    global _embedded
    if _embedded is None and find_spec("rpy2") is None:
        raise SetupError(
            "The notebook engine needs rpy2. Install it from conda-forge, or use `samefold.run`."
        )
    if _embedded is None and "rpy2.rinterface_lib.openrlib" in sys.modules:
        raise SetupError(
            "rpy2 has already loaded an R, and a process can hold only one. "
            f"Call `samefold.notebook.engine()` before importing rpy2. {_RESTART}"
        )
    environment = ensure(pinned_sources(), packages)
    _embedded = _embedded or EmbeddedR(environment)
    if _embedded.environment.digest != environment.digest:
        raise SetupError(f"This process already holds an R with other packages. {_RESTART}")
    return _embedded


def _engine_for(setup: RSetup) -> EmbeddedR:
    return engine(with_on_demand(setup.needs, setup.requests))


@dataclass(frozen=True, repr=False, eq=False)
class LiveRun(Run):
    def r_fits(self, method: str, replicate: int = 0, scenario: str | None = None) -> list[Any]:
        """The R objects behind one fit, one for each call of the package. It is made again, to spare memory."""
        declaration = self.declaration
        in_r = {s.name: s.in_r for s in declaration.scenarios}
        if scenario is not None and scenario not in in_r:
            raise InputError(f"The run has no scenario {scenario!r}. {suggest(scenario, in_r)}")
        having = [s for s in declaration.scenarios if scenario in (None, s.name) and method in in_r[s.name]]
        if not having:
            names = [name for own, methods in in_r.items() if scenario in (None, own) for name in methods]
            raise InputError(f"There is no R method {method!r}. {suggest(method, names)}")
        chosen, r = having[0].narrowed([method]), _engine_for(declaration.setup)
        if replicate not in range(chosen.replicates):
            raise InputError(f"There is no replicate {replicate}. Choose from 0 to {chosen.replicates - 1}.")
        with Workers(declaration.setup, r) as workers:
            sample = workers.sampler(having[0]).sample(replicate)
            results, fits, _ = refit(workers, [chosen], {(chosen.name, replicate): sample})
        if not (fit := fits.get(FitKey(chosen.name, replicate, method))) or not fit.estimates:
            message = results.loc[results["method"] == method, "message"].iloc[0]
            raise FitError(f"{method} has no answer on replicate {replicate}. {message}")
        return r.live


def run(
    study: str | Path | Study,
    *,
    replicates: int | None = None,
    seed: int | None = None,
    r: Sequence[str] = (),
    only: Sequence[str] = (),
    quiet: bool = False,
) -> LiveRun:
    """As `samefold.run`, with R in this process. It writes nothing."""
    declaration = declare(study, replicates=replicates, seed=seed, r=r, only=only)
    embedded = _engine_for(declaration.setup)
    return LiveRun(**vars(run_study(declaration, None, engine=embedded, quiet=quiet)))


def _start(environment: REnvironment, tmp: Path) -> Any:
    variables = environment.variables(tmp) | {
        "R_HOME": str(environment.packages["base"].path.parents[1]),
        # rpy2 first asks an Rscript for its variables, without --vanilla.
        "R_ENVIRON_USER": os.devnull,
        "R_PROFILE_USER": os.devnull,
        # The other mode is linked to the R that rpy2 was built with.
        "RPY2_CFFI_MODE": "ABI",
    }
    try:
        with _only(variables):
            from rpy2 import rinterface

            rinterface.embedded.set_initoptions(("rpy2", "--quiet", "--vanilla"))
            rinterface.initr(interactive=False)
    except (ImportError, OSError) as error:
        raise SetupError(
            f"rpy2 cannot load the pinned R: {error}. Its libraries must fit Python's, so take Python and rpy2 "
            "from conda-forge, or use `samefold.run`."
        ) from error
    return rinterface


@contextmanager
def _only(variables: Mapping[str, str]) -> Iterator[None]:
    """Seal the process environment while R starts. Afterwards only R's own variables stay, which it still reads."""
    before = dict(os.environ)
    os.environ.clear()
    os.environ.update(variables)
    try:
        yield
    finally:
        kept = {name: value for name, value in os.environ.items() if name.startswith("R_")}
        os.environ.clear()
        os.environ.update(before | kept)
