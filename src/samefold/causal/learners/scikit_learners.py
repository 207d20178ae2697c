"""Any scikit-learn estimator as a learner: seeded, given its weights, and kept to its share of the cores."""

import os
import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from samefold.causal.learners.built_in import LearningTask, Model, mean
from samefold.causal.learners.outside_learners import on_complete_rows
from samefold.core.arrays import Floats
from samefold.core.errors import FitError, InputError

_GREEDY = ("lightgbm", "xgboost")  # for these, an unset `n_jobs` means every core


def scikit_learn(estimator: Any, task: LearningTask) -> Model:
    """Fit a fresh copy of `estimator`, seeded from the sample unless it has its own seed."""
    features, response, weights = task.features[:, task.rows].T, task.response[task.rows], task.row_weights
    if not features.shape[1] or np.ptp(response) == 0:
        return mean(task)
    name, seed = type(estimator).__name__, task.seed % 2**32
    model = _configured(clone(estimator), seed)
    classifier = _classifies(model)
    if classifier and (response * (1 - response)).any():
        if response.min() < 0 or response.max() > 1:
            raise InputError(f"The classifier {name} cannot fit SDR's unbounded response. Use a regressor.")
        # A fractional response is a success and a failure, weighted by their shares.
        shares = np.concatenate([response, 1 - response])
        weights = shares if weights is None else shares * np.tile(weights, 2)
        features, response = np.vstack([features, features]), np.repeat([1.0, 0.0], len(response))
        if any(hasattr(part, "cv") for part in _parts(model)):  # an inner fold needs both halves of a row
            order = np.arange(len(response)).reshape(2, -1).ravel("F")
            features, response, weights = features[order], response[order], weights[order]
    if weights is not None:
        model = _taking_weights(model)
    with _running(name, seed):
        model.fit(features, response, **({} if weights is None else {"sample_weight": weights}))
    classifier = _classifies(model)  # some show what they are only once fitted
    if classifier and not hasattr(model, "predict_proba"):
        raise InputError(
            f"The learner {name} predicts labels, not probabilities. Use one that has predict_proba, "
            'such as CalibratedClassifierCV around it, or a vote with voting="soft".'
        )

    def predict(design: Floats) -> Any:
        rows = design[task.intercept :].T
        with _running(name, seed):
            if not classifier:
                return np.ravel(model.predict(rows))
            return np.asarray(model.predict_proba(rows))[:, list(getattr(model, "classes_", (0, 1))).index(1)]

    return on_complete_rows(predict, task.logistic)


def _classifies(model: Any) -> bool:
    """Whether an estimator is a classifier. `is_classifier` misses those written the old way."""
    if isinstance(model, Pipeline):
        return _classifies(model[-1])
    if isinstance(model, RegressorMixin):
        return False
    return isinstance(model, ClassifierMixin) or hasattr(model, "predict_proba") or hasattr(model, "classes_")


def _configured(model: Any, seed: int) -> Any:
    share = os.environ.get("OMP_NUM_THREADS", "")
    threads = int(share) if share.isdigit() and int(share) else None
    for part in _parts(model):
        settings, library = part.get_params(deep=False), type(part).__module__.partition(".")[0]
        if settings.get("random_state", seed) is None:
            part.set_params(random_state=seed)
        splitter = settings.get("cv")
        if getattr(splitter, "random_state", seed) is None and getattr(splitter, "shuffle", True):
            splitter.random_state = seed
        jobs = settings.get("n_jobs", 1)
        if (jobs is None and library in _GREEDY) or (threads and jobs is not None and jobs < 0):
            part.set_params(n_jobs=threads or 1)
        if library == "lightgbm" and not {"verbose", "verbosity"} & settings.keys():
            part.set_params(verbose=-1)  # it would print some lines for each of hundreds of fits
    return model


def _parts(value: Any) -> Iterator[Any]:
    """An estimator and every one within it, even among the candidates of a search."""
    if hasattr(value, "get_params") and not isinstance(value, type):
        yield value
        value = value.get_params(deep=False)
    if isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _parts(inner)


class _WeightedPipeline(Pipeline):  # type: ignore[misc]
    """Takes `sample_weight` as any estimator does, so that it can sit in a search, a vote or a stack."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        *earlier, (last, _) = self.steps
        asking = [
            name
            for name, step in earlier
            if hasattr(step, "fit") and get_routing_for_object(step).consumes("fit", ["sample_weight"])
        ]
        takers = () if sample_weight is None else (*asking, last)
        return super().fit(X, y, **{f"{name}__sample_weight": sample_weight for name in takers})


def _taking_weights(model: Any) -> Any:
    """`model`, with `fit(sample_weight=...)` reaching every predictor within it."""
    if isinstance(model, str):  # a member that is "drop"
        return model
    settings = model.get_params(deep=False)
    if isinstance(model, Pipeline):
        *earlier, (name, last) = model.steps
        return _WeightedPipeline(**settings | {"steps": [*earlier, (name, _taking_weights(last))]})
    members = {
        key: _taking_weights(settings[key])
        for key in ("estimator", "final_estimator", "regressor")
        if hasattr(settings.get(key), "fit")
    }
    if isinstance(settings.get("estimators"), list):
        members["estimators"] = [(name, _taking_weights(member)) for name, member in settings["estimators"]]
    if not (members or has_fit_parameter(model, "sample_weight")):
        raise InputError(
            f"The learner {type(model).__name__} takes no sample weights, which observation weights or a "
            "fractional response need. Use a regressor with `learner_weights = false`, or another learner."
        )
    return model.set_params(**members)


@contextmanager
def _running(name: str, seed: int) -> Iterator[None]:
    """Seed the global generators, which networks and users' own learners draw from, and put them back afterwards."""
    with ExitStack() as stack:
        stack.enter_context(config_context(enable_metadata_routing=False))
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            stack.enter_context(torch.random.fork_rng())
            torch.manual_seed(seed)
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:  # each library has its own, whose message may quote a row
            if type(error).__name__ == "InvalidParameterError":
                raise InputError(f"The learner {name} cannot be fitted: {error}") from None
            raise FitError(f"The learner {name} stopped with {type(error).__name__}.") from error
