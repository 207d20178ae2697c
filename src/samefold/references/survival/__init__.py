"""survival (Therneau and Grambsch, 2000): `coxph`, on the rows that a Python method stacked or matched."""

import math
from typing import Literal

from samefold.core.errors import InputError
from samefold.core.fit import Fit
from samefold.core.sample import Sample
from samefold.core.settings import Settings
from samefold.r.r_method import Call
from samefold.references.calls import read_estimates
from samefold.references.reference import Reference, RFunction


class CoxphOptions(Settings):
    ties: Literal["efron", "breslow"] = "efron"


def _call(sample: Sample, options: CoxphOptions) -> Call:
    if "cox" not in sample.tables:
        raise InputError(
            'r:coxph fits the rows that a Cox-based Python method stacks. Name it with `takes = "..."`.'
        )
    return Call("coxph", {"ties": options.ties}, [], ["survival"])


_COXPH = RFunction(
    CoxphOptions,
    lambda options, *_: options,
    _call,
    lambda reply, *_: Fit(read_estimates(reply, math.inf)),
    implied=lambda usage: {},
    sample_type=Sample,
    shares="R fits the rows that Python built, so a match covers the solver only.",
)
REFERENCE = Reference("survival", "coxph", {"coxph": _COXPH}, for_plugins=True)
