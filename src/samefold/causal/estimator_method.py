"""A built-in Python estimator as a method of a study."""

import json
import warnings
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, Self

from samefold.causal.estimators.registry import PYTHON_METHODS, Estimator
from samefold.causal.learners.library import learner_for
from samefold.causal.options import user_code
from samefold.causal.options.changed_defaults import former_defaults
from samefold.causal.options.learner_names import KINDS
from samefold.causal.options.model_checks import check_models
from samefold.causal.options.presets import Conventions, Preset, resolve
from samefold.causal.options.switches import Options
from samefold.core.errors import FitError, InputError, SamefoldError
from samefold.core.fit import Fit
from samefold.core.method import FitContext, Method, Releases
from samefold.core.quotes import quote_error, quoted_warnings
from samefold.core.sample import Sample
from samefold.core.versions import python_versions

_FOR_PROGRAMMERS = (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning)
_OF_LEARNERS = {"sklearn": "scikit-learn", "statsmodels": "statsmodels"}


@dataclass(frozen=True)
class EstimatorMethod(Method):
    conventions: Conventions

    def __post_init__(self) -> None:
        try:
            _ = self._preset
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None
        # Learners from outside scikit-learn and statsmodels count, since their source decides the answer.
        vars(self)["_users_learners"] = self._learners is not None and user_code.in_python(self._learners)

    def resolve(self, sample: Any, releases: Releases) -> Any:
        sequential = isinstance(self.options, Options)
        return resolve(self.options, sample, self._preset, releases) if sequential else self.options

    def check(self, sample: Any, releases: Releases) -> list[str]:
        if isinstance(options := self.resolve(sample, releases), Options):
            check_models(sample, options)
            for kind in KINDS if not (self.loads_user_code or self.usage.takes) else ():
                learner_for(options.learners, kind)
        return []

    def estimate(self, sample: Any, releases: Releases, detail: bool) -> Fit:
        """Fit in this process, and let errors and warnings reach the caller."""
        options = self.resolve(sample, releases)
        fit = self._estimator.fit(sample, options, detail)
        if isinstance(options, Options):
            self.conventions.note_faults(fit, sample, options)
        return fit

    def fit(self, sample: Any, context: FitContext) -> Fit:
        work = (self, sample, context.releases, context.detail)
        return context.in_python(_quoted_fit, *work) if self.in_own_process else _quoted_fit(*work)

    @property
    def sample_type(self) -> type[Sample]:
        return self._estimator.sample_type

    @property
    def target(self) -> str:
        return self._estimator.target

    @property
    def loads_user_code(self) -> bool:
        return bool(vars(self)["_users_learners"])

    def libraries(self, releases: Releases) -> dict[str, str]:
        installed, followed = python_versions(), self._preset.followed(releases) if self._preset else {}
        learners = [_OF_LEARNERS[name] for name in user_code.libraries(self._learners) & _OF_LEARNERS.keys()]
        return {
            "Python": installed["python"],
            "samefold": version("samefold"),
            **{name: installed[name] for name in ("numba", "numpy", "scipy", *sorted(learners))},
            **{f"the conventions of {package}": release for package, release in followed.items()},
        }

    def without_variance(self) -> Self:
        resamples = "bootstrap" in type(self.options).model_fields
        return self.with_options(bootstrap=None, variance="subject", interval="wald") if resamples else self

    def former_defaults(self, release: str) -> dict[str, Any]:
        return former_defaults(self.usage.use, release, self.given)

    @property
    def _estimator(self) -> Estimator:
        return PYTHON_METHODS[self.usage.use]

    @property
    def _learners(self) -> Any:
        return getattr(self.options, "learners", None)

    @property
    def _preset(self) -> Preset | None:
        return self.conventions.preset(getattr(self.options, "conventions", None), self.usage.use)


def _quoted_fit(method: EstimatorMethod, sample: Sample, releases: Releases, detail: bool) -> Fit:
    """Fit, and keep its libraries' errors and warnings as quotes, apart from samefold's own notes."""
    learners = getattr(method.options, "learners", None)
    with warnings.catch_warnings(), quoted_warnings() as warned:
        # Python's own filters, whatever those of the process that happens to make the fit.
        warnings.simplefilter("always")
        for category in _FOR_PROGRAMMERS:
            warnings.simplefilter("ignore", category)
        try:
            fit = method.estimate(sample, releases, detail)
        except FitError as error:
            fit = Fit.without_answer(error)
        except (SamefoldError, OSError):
            raise
        except Exception as error:
            if learners is None:
                raise  # no code but samefold's has run
            fit = Fit([], "error", quotes=[quote_error(error, "It")])
    fit.quotes += warned
    if learners is not None and fit.settings:
        # They may be objects that only this process can load.
        fit.settings["learners"] = json.loads(json.dumps(learners, default=repr))
    return fit
