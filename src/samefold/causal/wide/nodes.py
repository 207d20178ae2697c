"""Which column plays which role, and in what order they were measured."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from pydantic import SerializerFunctionWrapHandler, model_serializer, model_validator

from samefold.core import limits
from samefold.core.errors import listing
from samefold.core.settings import Settings

# The keys that `recoding.py` carries out.
RECODINGS = ("censored", "censor_missing_outcome", "fill")


class Deterministic(Settings):
    """Knowledge that replaces a model: where `when` holds, `node` is settled.

    For a treatment or observed node, `value` is the probability of a 1. For the outcome it is the
    final outcome itself, and nothing measured after the condition is used.
    """

    node: str
    when: str
    value: float


@dataclass(frozen=True)
class Visit:
    """The columns of one visit, in the order in which they are measured. An empty name is no node."""

    covariates: tuple[str, ...]
    treatments: tuple[str, ...]
    observed: str
    competing: str
    outcome: str

    @property
    def intervened(self) -> tuple[str, ...]:
        return (*self.treatments, self.observed) if self.observed else self.treatments

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(n for n in (*self.covariates, *self.intervened, self.competing, self.outcome) if n)


class Nodes(Settings):
    """The roles of a wide table's columns: one row per subject, one entry of each list per visit."""

    baseline: list[str] = []
    covariates: list[list[str]] = []
    treatment: str | list[str | list[str]]
    observed: str | list[str] = []
    censored: str | list[str] = []  # in place of `observed`, where 1 means censored
    competing: list[str] = []
    outcome: str | list[str]
    categorical: list[str] = []
    weights: str | None = None
    cluster: str | None = None
    treatment_probability: str | list[str] = []
    observed_probability: str | list[str] = []
    deterministic: list[Deterministic] = []
    fill: list[str] = []  # covariates whose gaps are filled and flagged
    censor_missing_outcome: bool = False
    _cut_from: "Nodes | None" = None

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        counts = self._visit_counts()
        if len(set(counts.values())) > 1:
            found = ", ".join(f"{role} has {count}" for role, count in counts.items())
            raise ValueError(
                f'every list needs one entry per visit, but {found}. Write "" or [] where a visit has no '
                'such node, and a bare treatment = "A" for one baseline treatment.'
            )
        if len(self.visits) > limits.VISITS:
            raise ValueError(
                f"{len(self.visits):,} visits is past the limit of {limits.VISITS}. Use a coarser grid."
            )
        if not self.final_outcome:
            raise ValueError("the last visit needs an outcome column.")
        if self.competing and not self.survival:
            raise ValueError("`competing` needs a survival outcome: list one outcome column per visit.")
        if self.observed and self.censored:
            raise ValueError("give `observed` (1 = still observed) or `censored` (1 = censored), not both.")
        if self.censor_missing_outcome and (self.survival or self.visits[-1].observed):
            raise ValueError(
                "`censor_missing_outcome` is for one outcome, with no censoring column at its visit."
            )
        self._check_names()
        return self

    @model_serializer(mode="wrap")
    def _without_unused_recodings(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Leave the unset recoding keys out of a dump, since a sample is recoded before a method sees it."""
        return {key: value for key, value in serialize(self).items() if value or key not in RECODINGS}

    def _check_names(self) -> None:
        repeated = [name for name, count in Counter(self.ordered).items() if count > 1]
        if repeated:
            raise ValueError(
                f"{listing(repeated)} has more than one role or visit. Name each column once; one baseline "
                'treatment over several visits is a bare treatment = "A".'
            )
        results = (*self.treatments, *self.observed_columns, *_named(self.outcome))
        if self.weights in results:
            raise ValueError(
                f"{self.weights} is the weights and a treatment, censoring or outcome. Keep one role."
            )
        stray = [name for name in self.categorical if name not in self.predictors]
        if stray:
            raise ValueError(f"categorical names {listing(stray)}, which is no covariate or treatment.")
        if stray := [name for name in self.fill if name not in self.predictors or name in self.treatments]:
            raise ValueError(f"fill names {listing(stray)}, which is no covariate.")
        for role, given, nodes in (
            ("treatment_probability", self.treatment_probability, self.treatments),
            ("observed_probability", self.observed_probability, self.observed_columns),
        ):
            if given and len(_named(given)) != len(nodes):
                raise ValueError(f"{role} needs one column for each of: {listing(nodes) or 'no node'}.")
        for rule in self.deterministic:
            if rule.node not in (*self.treatments, *self.observed_columns, self.final_outcome):
                raise ValueError(
                    f"deterministic names {rule.node!r}; it takes a treatment, an observed column or "
                    f"the last outcome ({self.final_outcome})."
                )
            if rule.node != self.final_outcome and not 0 <= rule.value <= 1:
                raise ValueError(f"the deterministic value of {rule.node!r} is a probability: 0 to 1.")

    def _visit_counts(self) -> dict[str, int]:
        lists = {
            "covariates": self.covariates,
            "treatment": self.treatment,
            "observed": _listed(self.observed),
            "censored": _listed(self.censored),
            "competing": self.competing,
            "outcome": self.outcome,
        }
        return {role: len(names) for role, names in lists.items() if isinstance(names, list) and names}

    @cached_property
    def visits(self) -> tuple[Visit, ...]:
        count = max(self._visit_counts().values(), default=1)
        blank = [""] * count
        treatment = [self.treatment, *blank[1:]] if isinstance(self.treatment, str) else self.treatment
        outcome = [*blank[1:], self.outcome] if isinstance(self.outcome, str) else self.outcome
        return tuple(
            Visit(_named(covariates), _named(treatments), observed, competing, event)
            for covariates, treatments, observed, competing, event in zip(
                self.covariates or [[]] * count,
                treatment or blank,
                _listed(self.observed or self.censored) or blank,
                self.competing or blank,
                outcome or blank,
                strict=True,
            )
        )

    @cached_property
    def ordered(self) -> tuple[str, ...]:
        """Every node, earliest first."""
        return (*self.baseline, *(name for visit in self.visits for name in visit.columns))

    @cached_property
    def predictors(self) -> tuple[str, ...]:
        """The covariates and treatments, earliest first."""
        return (*self.baseline, *(n for visit in self.visits for n in (*visit.covariates, *visit.treatments)))

    @cached_property
    def treatments(self) -> tuple[str, ...]:
        return tuple(name for visit in self.visits for name in visit.treatments)

    @cached_property
    def observed_columns(self) -> tuple[str, ...]:
        return _named(self.observed or self.censored)

    @cached_property
    def known(self) -> dict[str, str]:
        """For each node with a known mechanism, the column that holds its probability of a 1."""
        return {
            **dict(zip(self.treatments, _named(self.treatment_probability), strict=False)),
            **dict(zip(self.observed_columns, _named(self.observed_probability), strict=False)),
        }

    @cached_property
    def roles(self) -> dict[str, str]:
        """Every column that is named, with its role in words."""
        roles = dict.fromkeys(self.known.values(), "known probability")
        roles |= {name: role for role, name in (("weight", self.weights), ("cluster", self.cluster)) if name}
        roles |= dict.fromkeys(self.baseline, "baseline covariate")
        for number, visit in enumerate(self.visits, 1):
            roles |= dict.fromkeys(visit.covariates, f"covariate at visit {number}")
            roles |= dict.fromkeys(visit.treatments, f"treatment at visit {number}")
            single = {
                "observed indicator": visit.observed,
                "competing event": visit.competing,
                "outcome": visit.outcome,
            }
            roles |= {name: f"{role} at visit {number}" for role, name in single.items() if name}
        return roles

    @property
    def measured(self) -> list[str]:
        """The named columns in which stray text among numbers is a mistake, not a label."""
        return [name for name in self.roles if name not in (*self.categorical, self.cluster)]

    @property
    def untyped_covariates(self) -> list[str]:
        """Those whose stored type decides whether they are numbers or categories."""
        return [name for name in self.predictors if name not in (*self.treatments, *self.categorical)]

    @property
    def final_outcome(self) -> str:
        return self.visits[-1].outcome

    @property
    def survival(self) -> bool:
        return isinstance(self.outcome, list)

    @property
    def single_treatment(self) -> bool:
        """One baseline treatment, followed over several visits."""
        return len(self.visits) > 1 and bool(self.treatments) and self.treatments == self.visits[0].treatments

    def before(self, node: str) -> tuple[str, ...]:
        """The covariates and treatments measured before `node`."""
        earlier = set(self.ordered[: self.ordered.index(node)])
        return tuple(name for name in self.predictors if name in earlier)

    def changed(self, **roles: object) -> "Nodes":
        """A copy with some roles replaced; `model_copy` would keep stale derived values."""
        return Nodes.model_validate({name: getattr(self, name) for name in Nodes.model_fields} | roles)

    def through(self, horizon: int) -> "Nodes":
        """The same survival study, ended at visit `horizon`."""
        visits = self.visits[:horizon]
        kept = {*self.baseline, *(name for visit in visits for name in visit.columns)}
        known = {node: column for node, column in self.known.items() if node in kept}
        shortened = self.changed(
            covariates=[list(visit.covariates) for visit in visits],
            treatment=[list(visit.treatments) for visit in visits],
            observed=[visit.observed for visit in visits],
            competing=self.competing[:horizon],
            outcome=[visit.outcome for visit in visits],
            categorical=[name for name in self.categorical if name in kept],
            treatment_probability=[known[node] for node in self.treatments if node in known],
            observed_probability=[known[node] for node in self.observed_columns if node in known],
            deterministic=[rule for rule in self.deterministic if rule.node in kept],
        )
        shortened._cut_from = self.whole
        return shortened

    @property
    def whole(self) -> "Nodes":
        """The study that this one was cut from by `through`, for which formulas are written."""
        return self._cut_from or self


def _listed(names: str | list[str]) -> list[str]:
    return [names] if isinstance(names, str) else names


def _named(names: str | list[str]) -> tuple[str, ...]:
    return tuple(name for name in _listed(names) if name)
