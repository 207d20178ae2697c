"""A finished fit as it is stored: R's own reply, or a Python method's numbers."""

import json
from typing import NamedTuple

from samefold.core.files import json_digest
from samefold.core.fit import ESTIMATE_COLUMNS, Estimate, Fit
from samefold.core.quotes import Quote

# A crash, a timeout or an error may not recur, so such fits are tried again by the next run.
FINAL = ("ok", "numerical", "failed")
# Part of every key. Raise it when the adapters' Python halves need more in a reply than before.
CONTENT_VERSION = 1


class Record(NamedTuple):
    key: str  # the digest of all that is known beforehand to decide the fit
    scenario: str
    replicate: int
    lineage: str  # see `Method.lineage`
    loaded: str  # the digest of what its process had loaded; empty for samefold's own Python
    answer: str  # for users' code that gave numbers, their digest
    detail: bool  # it holds R's stages and predictions too
    seconds: float
    content: bytes


def answer_digest(fit: Fit) -> str:
    """To 12 digits, since another processor may give other last bits."""
    numbers = [
        [e.estimand, *(f"{v:.11e}" for v in (e.estimate, e.se, e.lower, e.upper, e.df, *e.extras.values()))]
        for e in fit.estimates
    ]
    return json_digest([fit.status, numbers]) if numbers else ""


def fit_bytes(fit: Fit) -> bytes:
    estimates = [[getattr(e, name) for name in (*ESTIMATE_COLUMNS, "scale", "extras")] for e in fit.estimates]
    settings = json.dumps(fit.settings, default=repr) if fit.settings else "{}"
    return json.dumps(
        [estimates, fit.status, fit.notes, fit.faults, fit.quotes, settings], default=float
    ).encode()


def stored_fit(content: bytes) -> Fit:
    estimates, status, notes, faults, quotes, settings = json.loads(content)
    fit = Fit([Estimate(*row) for row in estimates], status, notes, faults, settings=json.loads(settings))
    fit.quotes = [Quote(*quote) for quote in quotes]
    return fit
