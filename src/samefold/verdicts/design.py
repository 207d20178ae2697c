"""What a study declares before it runs: margins, comparisons and properties."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, model_validator

from samefold.core.files import json_digest
from samefold.core.settings import Settings

Part = Literal["estimate", "se", "interval"]
PARTS: tuple[Part, ...] = ("estimate", "se", "interval")
Requirement = Literal["matches", "equivalent", "noninferior"]
Family = Literal[
    "double_robustness",
    "interval_calibration",
    "root_n_and_efficiency",
    "root_n_rate",
    "targeting_necessity",
    "weight_necessity",
    "learner_weight_necessity",
    "type_i_error",
    "power",
    "few_cluster_reference",
]
Transform = Literal["shrunken_se", "noise", "row_se", "normal", "t_j_minus_2"]

NECESSITY_FAMILIES = ("targeting_necessity", "weight_necessity", "learner_weight_necessity")
_WITHOUT_CONTROL = ("root_n_rate", "type_i_error", "power")


def _ordered(band: tuple[float, float]) -> tuple[float, float]:
    if band[0] >= band[1]:
        raise ValueError(f"write the lower end first, and below the upper one, not {list(band)}.")
    return band


def _listed(given: object) -> object:
    return (given,) if isinstance(given, str) else given


Band = Annotated[tuple[float, float], AfterValidator(_ordered)]
Proportion = Annotated[float, Field(gt=0, lt=1)]
Patterns = Annotated[tuple[str, ...], BeforeValidator(_listed, json_schema_input_type=str | list[str])]
Parts = Annotated[
    tuple[Part, ...],
    BeforeValidator(_listed, json_schema_input_type=Part | list[Part]),
    Field(min_length=1),
    AfterValidator(lambda given: tuple(part for part in PARTS if part in given)),
]


def selects(patterns: Iterable[str], name: str) -> bool:
    """Whether a pattern covers `name`. Only `*` and `?` are wild, since estimands hold brackets."""
    return any(fnmatchcase(name, pattern.replace("[", "[[]")) for pattern in patterns)


def restricted(word: str, parts: tuple[Part, ...]) -> str:
    """A verdict that rests on fewer than all parts says so wherever it is shown."""
    return word if parts == PARTS else f"{word} ({' and '.join(parts)} only)"


class Margins(Settings):
    """`[margins]`: every number that a Monte Carlo verdict depends on."""

    confidence: Proportion = 0.99
    nominal_coverage: Proportion = 0.95
    resamples: Annotated[int, Field(ge=1_000, le=100_000)] = 10_000
    lost_share: Annotated[float, Field(ge=0, lt=1)] = 0.01

    # Truth tests.
    bias: PositiveFloat = 0.25
    coverage_floor: Proportion = 0.90
    over_coverage: Proportion = 0.99
    se_ratio: Band = (0.80, 1.20)
    width: Annotated[float, Field(gt=1)] = 1.5

    # Paired comparisons.
    similarity: PositiveFloat = 0.15
    rmse_ratio: Annotated[float, Field(gt=1)] = 1.10
    coverage_shortfall: Proportion = 0.025
    calibration_excess: PositiveFloat = 0.05

    # Property families.
    plausible_se_ratio: Band = (0.1, 10.0)
    calibrated_se_ratio: Band = (0.93, 1.07)
    calibrated_coverage: Band = (0.92, 0.98)
    efficiency: Band = (0.90, 1.10)
    shrinkage: Proportion = 0.70
    slope: Band = (-0.625, -0.375)
    excluded_slope: float = -0.25
    displacement: PositiveFloat = 0.25
    type_i_error: Proportion = 0.10
    power: Proportion = 0.80

    @property
    def digest(self) -> str:
        return json_digest(self.model_dump())


class Comparison(Settings):
    """`[[compare]]`: two methods that were fitted to the same samples."""

    subject: str
    reference: str
    require: Requirement = "matches"
    tolerance: Annotated[float, Field(ge=0)] | None = None
    scenarios: Annotated[Patterns, Field(min_length=1)] = ("*",)
    parts: Parts = PARTS
    # Patterns of estimands and scenarios, and the names `p_value` and `df`.
    leave_out: Patterns = ()

    @model_validator(mode="after")
    def _two_methods(self) -> Self:
        if self.subject == self.reference:
            raise ValueError(f"the subject and the reference are both {self.subject!r}; name two methods.")
        return self

    def covers(self, scenario: str, method: str) -> bool:
        return method in (self.subject, self.reference) and selects(self.scenarios, scenario)

    def leaves_out(self, scenario: str, estimand: str) -> bool:
        return selects(self.leave_out, scenario) or selects(self.leave_out, estimand)


class Property(Settings):
    """`[[properties]]`: one cell for each scenario, method and estimand that the patterns cover."""

    family: Family
    cell: str = ""
    scenarios: Annotated[Patterns, Field(min_length=1)] = ("*",)
    methods: Annotated[Patterns, Field(min_length=1)]
    estimands: Annotated[Patterns, Field(min_length=1)] = ("*",)
    role: Literal["positive", "control", "reported"] = "positive"
    transform: Transform | None = None
    against: str | None = None
    parts: Parts = PARTS

    @property
    def name(self) -> str:
        return self.cell or self.transform or self.role

    @model_validator(mode="after")
    def _fits_its_family(self) -> Self:
        control = self.role == "control"
        if control and self.family in _WITHOUT_CONTROL:
            raise ValueError(f'{self.family} has no control; use role = "positive" or "reported".')
        needs_arm = control and self.family in NECESSITY_FAMILIES
        if needs_arm and self.against is None:
            raise ValueError("this control needs `against`, the method of its positive arm.")
        if self.against is not None and not needs_arm:
            raise ValueError("`against` belongs to the controls of the necessity families; remove it.")
        calibration_control = control and self.family == "interval_calibration"
        if calibration_control and self.transform not in ("shrunken_se", "noise"):
            raise ValueError('this control needs transform = "shrunken_se" or "noise".')
        return self


class Design(Settings):
    """Everything that turns a results table into verdicts."""

    seed: Annotated[int, Field(ge=0)] = 1
    policy: Literal["gated", "reporting"] = "gated"
    margins: Margins = Margins()
    comparisons: tuple[Comparison, ...] = ()
    properties: tuple[Property, ...] = ()
    # Truth tests are always reported, and are requirements only in these scenarios.
    truth_scenarios: Patterns = ()
    # Here a method's truth is its own large-sample limit, so two methods' truths need not be equal.
    own_limits: Patterns = ()
    # The run has fewer replicates than the study declares, so an undecided row does not fail it.
    scaled_down: bool = False
