"""One fit of a built-in Python method, with what its libraries said kept apart from samefold's own words."""

import json
import warnings
from typing import Any

from samefold.causal.wide.cohort import Cohort
from samefold.core.errors import FitError, SamefoldError
from samefold.causal.estimators.registry import PYTHON_METHODS
from samefold.core.quotes import quote_error, quoted_warnings
from samefold.core.fit import Fit

_FOR_PROGRAMMERS = (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning)


def fit_built_in(use: str, sample: Cohort, options: Any, detail: bool) -> Fit:
    with warnings.catch_warnings(), quoted_warnings() as warned:
        # Python's own filters, whatever those of the process that happens to make the fit.
        warnings.simplefilter("always")
        for category in _FOR_PROGRAMMERS:
            warnings.simplefilter("ignore", category)
        try:
            fit = PYTHON_METHODS[use].fit(sample, options, detail)
        except FitError as error:
            fit = failed_fit(error)
        except (SamefoldError, OSError):
            raise
        except Exception as error:
            if getattr(options, "learners", None) is None:
                raise  # no code but samefold's has run
            fit = Fit([], "error", quotes=[quote_error(error, "It")])
    fit.quotes += warned
    if fit.settings.get("learners") is not None:
        # They may be objects that only this process can load.
        fit.settings["learners"] = json.loads(json.dumps(fit.settings["learners"], default=repr))
    return fit


def failed_fit(error: FitError) -> Fit:
    cause = error.__cause__
    return Fit([], "failed", [str(error)], quotes=[quote_error(cause, "It")] if cause else [])
