"""The study file."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from samefold.causal.long.long_roles import LongLayout
from samefold.causal.visits.person_visits import VisitRoles
from samefold.causal.wide.prepare import FoldCount
from samefold.io.reading import ReadOptions
from samefold.causal.wide.cohort import Contrast
from samefold.core.errors import InputError, suggest
from samefold.core.settings import Settings
from samefold.verdicts.benchmark import Benchmark
from samefold.verdicts.design import Comparison, Margins, Patterns, Property

BUILT_IN = Path(__file__).parent / "built_in"
Table = dict[str, Any]


class Origin(Settings):
    """The keys of `[data]` that say where rows come from. The rest give the columns' roles."""

    file: str | None = None
    frame: Any = None  # from Python only
    law: str | None = None
    n: PositiveInt | None = None
    replicates: PositiveInt = 1
    parameters: Table = {}
    # True means by plan, or values by estimand, for a law that cannot compute its own.
    truth: dict[str, float] = {}
    # Take each method's truth to be its own answer on one draw of this size, unless it is 0.
    own_limit: NonNegativeInt = 0
    read: ReadOptions = ReadOptions()
    long: LongLayout | None = None
    visits: VisitRoles | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(source is not None for source in (self.file, self.frame, self.law)) != 1:
            raise ValueError('give either `file = "cohort.csv"` or `law = "name"`.')
        if self.law and self.n is None:
            raise ValueError("a law needs `n`, the size of each sample.")
        only_for_laws = sorted(self.model_fields_set & {"n", "replicates", "parameters", "own_limit"})
        if not self.law and only_for_laws:
            raise ValueError(f"`{only_for_laws[0]}` belongs to a law. A file is one sample; remove it.")
        if self.long and self.visits:
            raise ValueError("give `long`, for the estimators of a wide table, or `visits`, not both.")
        if "read" in self.model_fields_set and (self.law or (self.file or "").startswith("r:")):
            raise ValueError("`read` is for a file or a frame of your own. Remove it.")
        if self.law and self.long:
            raise ValueError("`long` is for files. Let the law return one row per subject.")
        return self


class MethodUse(Settings):
    """The keys that any method takes. The rest are its own options."""

    use: str
    folds: FoldCount | None = None
    weighted: bool = True
    known: bool = True
    takes: str | None = None
    time_limit: PositiveFloat | None = None


class Variation(Settings):
    """`[scenarios.NAME]`: what differs from the top of the file, or from the scenario that it is `like`."""

    like: str | None = None  # it also shares that scenario's samples
    data: Table = {}
    plans: Table | None = None
    methods: list[str] | None = None
    options: dict[str, Table] = {}
    # One scenario for each combination. A key is `n` or a parameter of the law.
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}


class RSettings(Settings):
    packages: list[str] = []


class Study(Settings):
    """A study file's contents. Relative paths start at `folder`."""

    name: str = "study"
    title: str = ""
    seed: Annotated[int, Field(ge=0)] = 1
    contrasts: list[Contrast] = ["difference"]
    policy: Literal["gated", "reporting"] = "gated"
    require_truth: Patterns = ()
    data: Table
    plans: Table = {}
    methods: Annotated[dict[str, Table], Field(min_length=1)]
    scenarios: dict[str, Variation] = {}
    r: RSettings = RSettings()
    compare: list[Comparison] = []
    properties: list[Property] = []
    margins: Margins = Margins()
    benchmark: Benchmark | None = None
    # Written by `samefold init`: how the study departs from its script. No run passes while it stands.
    unreproduced: str = ""
    folder: Path = Field(default_factory=Path.cwd)


def built_in_studies() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def study_path(study: str | Path) -> Path:
    """A file, or else the built-in study of that name."""
    if Path(study).is_file():
        return Path(study).resolve()
    if str(study) in built_in_studies():
        return BUILT_IN / f"{study}.toml"
    raise InputError(
        f"There is no study file or built-in study {str(study)!r}. {suggest(str(study), built_in_studies())}"
    )


def load_study(study: str | Path | Study) -> Study:
    if isinstance(study, Study):
        return study
    path = study_path(study)
    try:
        contents = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(
            f"{path.name} is not a TOML study file in UTF-8: {error}. To write one for a data file, "
            f"run `samefold init`."
        ) from None
    return Study.parse({"name": path.stem, **contents, "folder": path.parent}, path.name)
