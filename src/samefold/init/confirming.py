"""Whether a study's R method gave the script's own answer, by the rule that judges any match."""

from collections.abc import Sequence

import pandas as pd

from samefold.causal.inference.estimands import Estimand
from samefold.references.translation import Answer
from samefold.verdicts import judge
from samefold.verdicts.design import Comparison, Design

_FIGURES = ["estimate", "se", "lower", "upper"]


def script_table(answers: Sequence[Answer], plans: Sequence[str]) -> pd.DataFrame:
    def name(answer: Answer) -> str:
        against = None if answer.kind == "mean" else plans[0]
        named = Estimand(answer.kind, plans[answer.plan], against, answer.suffix).name
        return answer.suffix if answer.kind == "coefficient" else named

    return pd.DataFrame([answer.values for answer in answers], list(map(name, answers)), _FIGURES, float)


def departure(script: pd.DataFrame, results: pd.DataFrame) -> str:
    """How the study's R method departs from the script; empty if it does not."""
    fitted = results[results["method"] == "r"].set_index("estimand")
    study = fitted.reindex(script.index.rename("estimand"))
    if study["estimate"].isna().any():
        return f"R gave no answer in the study. {' '.join(fitted['message'].dropna().unique())}".strip()
    # A fit that broke down numerically is still reproduced if it breaks down to the same numbers.
    study = study.assign(status="ok").drop(columns=["df", "p_value"], errors="ignore")
    both = pd.concat([study, study.assign(method="script", **script)]).reset_index()
    paired = judge(both, Design(comparisons=(Comparison(subject="r", reference="script"),))).paired
    agrees = paired[["estimate_matches", "se_matches", "interval_matches"]].eq(True).all(axis=1)
    for estimand in paired.loc[~agrees, "estimand"]:
        theirs, ours = (
            "{:.7g} (SE {:.7g}, {:.7g} to {:.7g})".format(*table.loc[estimand, _FIGURES])
            for table in (script, study)
        )
        return f"{estimand} is {theirs} in the script, and {ours} in the study."
    return ""
