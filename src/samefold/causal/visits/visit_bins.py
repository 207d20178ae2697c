"""From times of follow-up and treatment to equally spaced visits."""

from typing import NamedTuple

import numpy as np
from pydantic import PositiveFloat

from samefold.core.arrays import Floats, Ints, Mask
from samefold.core.limits import ROWS, refuse_beyond
from samefold.core.settings import Settings


class Bins(Settings):
    """The study's `[data.visits.bins]` table: a visit every `width` units of time."""

    width: PositiveFloat
    # Counts treatment from the visit before it began. That credits it with the time spent waiting for it,
    # so it is only for demonstrating immortal-time bias.
    backdate: bool = False

    def in_visits(self, times: Floats) -> Floats:
        """Times in units of `width`, so that 0.3 / 0.1 falls on visit 3 and not just before it."""
        scaled = times / self.width
        whole = np.round(scaled)
        return np.where(np.isclose(scaled, whole, rtol=1e-12, atol=0), whole, scaled)


class BinnedRows(NamedTuple):
    subject: Ints  # a position in the arrays that were given
    visit: Ints
    stop: Floats  # in visits
    event: Mask
    treated: Mask

    def remarks(self, treatment_time: Floats, bins: Bins) -> tuple[str, ...]:
        """What binning did to the subjects who were treated at these times."""
        recipients = np.count_nonzero(~np.isnan(treatment_time))
        lost = recipients - np.unique(self.subject[self.treated]).size
        remarks = []
        if bins.backdate:
            from_zero = np.count_nonzero(self.treated & (self.visit == 0))
            remarks.append(
                f"Treatment is back-dated, to time zero for {from_zero:,} of {recipients:,} recipients. "
                "This creates immortal-time bias."
            )
        if lost:
            remarks.append(
                f"{lost:,} of {recipients:,} recipients count as untreated: "
                "their follow-up ends before the next visit."
            )
        return tuple(remarks)


def runs(lengths: Ints, remedy: str = "Use fewer, wider visits.") -> tuple[Ints, Ints]:
    """For consecutive runs of these lengths: each element's run, and its place in that run."""
    refuse_beyond(int(lengths.sum(dtype=np.float64)), ROWS, "expanded rows", remedy)
    owner = np.repeat(np.arange(lengths.size), lengths)
    return owner, np.arange(owner.size) - (np.cumsum(lengths) - lengths)[owner]


def bin_event_times(follow_up: Floats, event: Mask, treatment_time: Floats, bins: Bins) -> BinnedRows:
    """One row per subject and visit, from one value per subject. NaN means never treated.

    Treatment counts from the first visit at or after it began, so a subject whose follow-up ends before
    that visit stays untreated. Event times are not rounded.
    """
    end, began = bins.in_visits(follow_up), bins.in_visits(treatment_time)
    subject, visit = runs(np.ceil(np.minimum(end, 1e15)).astype(np.int64))
    first_treated = np.floor(began) if bins.backdate else np.ceil(began)
    stop = np.minimum(visit + 1, end[subject])
    return BinnedRows(
        subject, visit, stop, event[subject] & (stop == end[subject]), visit >= first_treated[subject]
    )
