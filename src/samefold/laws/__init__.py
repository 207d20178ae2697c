"""Generators of samples whose truths are known."""

from samefold.laws import (
    arms,
    clustered,
    dose,
    double_robustness,
    drifting,
    finite_two_visit,
    first_treatment_only,
    selected_two_visit,
    survival_three_visit,
    treated_clusters,
    visits,
)
from samefold.laws.law import Law, Policy

LAWS: dict[str, Law] = {
    "selected-two-visit": selected_two_visit.LAW,
    "finite-two-visit": finite_two_visit.LAW,
    "double-robustness": double_robustness.LAW,
    "clustered": clustered.LAW,
    "first-treatment-only": first_treatment_only.LAW,
    "survival-three-visit": survival_three_visit.LAW,
    "drifting": drifting.LAW,
    "dose": dose.LAW,
    "arms": arms.LAW,
    "treated-clusters": treated_clusters.LAW,
    "visits-continuous": visits.CONTINUOUS,
    "visits-discrete": visits.DISCRETE,
}

__all__ = ["LAWS", "Law", "Policy"]
