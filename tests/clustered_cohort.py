"""The clustered cohort that the tests of the one-visit estimators share."""

from cohorts import cohort

import samefold as sf

NODES = sf.Nodes(baseline=["W1", "W2"], treatment="A", outcome="Y", cluster="id", treatment_probability="pA")
PLANS = {"untreated": 0, "treated": 1}


def clustered(count=20, seed=3):
    frame = cohort(count, seed, "clustered", sizes="informative")
    return frame.assign(fold=frame.id % 5)
