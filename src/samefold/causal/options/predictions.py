"""The table in which one method hands its nuisance predictions to another: one row per subject."""

PREDICTIONS = "predictions"


def ratio_column(plan: str, index: int) -> str:
    """The density ratio of visit `index`, from 0; zero for anyone who is censored or out of the study."""
    return f"ratio:{index + 1}:{plan}"


def regression_column(plan: str, index: int, split: int, planned: bool) -> str:
    """A regression's untargeted predictions for every row, on the modelled scale, from one split's fit."""
    return f"{'planned' if planned else 'natural'}:{index + 1}:{split + 1}:{plan}"
