"""Proposing the times of the visits."""

import numpy as np

from samefold.core.arrays import Floats

MOST_VISITS = 4
_CALENDAR = (7, 14, 30, 91, 182, 365)
_FEWEST_EVENTS = 5  # between two visits, on average


def propose_grid(start: float, gap: float, ends: Floats, events: Floats | None) -> tuple[list[float], float]:
    """A few visits, as far apart as the rows usually are, while about half the subjects are still followed.

    They are further apart where there would otherwise be almost no `events`, or the outcome comes at the end.
    """
    # The outcome is due when most who stay to the end have their last row.
    span = float(np.nanquantile(ends, 0.8 if events is None else 0.5)) - start
    step = gap or span / MOST_VISITS
    step = (
        next(
            (days for days in _CALENDAR if abs(step - days) < days / 20),
            step if gap % 1 == 0 < gap < 100 else float(f"{step:.2g}"),
        )
        or 1
    )
    steps = max(round(span / step), 1)
    count, widest = min(steps, MOST_VISITS), -(-steps // MOST_VISITS)
    if events is None:
        offsets = [*range(0, steps, widest), steps]
    else:
        enough = (
            k
            for k in range(1, widest)
            if (events <= start + count * k * step).sum() >= _FEWEST_EVENTS * count
        )
        offsets = list(np.arange(count + 1) * next(enough, widest))
    times = [round(start + step * float(offset), 9) for offset in offsets]
    *visits, end = (int(time) if time % 1 == 0 else time for time in times)
    return list(visits), end
