"""The study file."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from samefold.core.settings import Settings
from samefold.io.reading import ReadOptions
from samefold.verdicts.benchmark import Benchmark
from samefold.verdicts.design import Comparison, Margins, Patterns, Property

Table = dict[str, Any]


class Origin(Settings):
    """The keys of `[data]` that say where rows come from. The rest give the columns' roles."""

    file: str | None = None
    frame: Any = None  # from Python only
    law: str | None = None
    n: PositiveInt | None = None
    replicates: PositiveInt = 1
    parameters: Table = {}
    # True values, for a law that cannot compute its own.
    truth: dict[str, float] = {}
    # Take each method's truth to be its own answer on one draw of this size, unless it is 0.
    own_limit: NonNegativeInt = 0
    read: ReadOptions = ReadOptions()

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(source is not None for source in (self.file, self.frame, self.law)) != 1:
            raise ValueError('give either `file = "cohort.csv"` or `law = "name"`.')
        if self.law and self.n is None:
            raise ValueError("a law needs `n`, the size of each sample.")
        only_for_laws = sorted(self.model_fields_set & {"n", "replicates", "parameters", "own_limit"})
        if not self.law and only_for_laws:
            raise ValueError(f"`{only_for_laws[0]}` belongs to a law. A file is one sample; remove it.")
        if "read" in self.model_fields_set and (self.law or (self.file or "").startswith("r:")):
            raise ValueError("`read` is for a file or a frame of your own. Remove it.")
        return self

    @property
    def r_data_set(self) -> tuple[str, str] | None:
        """A file named "r:package::name" is that package's data set."""
        package, separator, name = (self.file or "").removeprefix("r:").partition("::")
        return (package, name) if (self.file or "").startswith("r:") and separator else None


class Variation(Settings):
    """`[scenarios.NAME]`: what differs from the top of the file, or from the scenario that it is `like`."""

    like: str | None = None  # it also shares that scenario's samples
    data: Table = {}
    methods: list[str] | None = None
    options: dict[str, Table] = {}
    # One scenario for each combination. A key is `n` or a parameter of the law.
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}


class RSettings(Settings):
    packages: list[str] = []


class StudyFile(Settings):
    """The keys that any study has. Relative paths start at `folder`."""

    name: str = "study"
    title: str = ""
    seed: Annotated[int, Field(ge=0)] = 1
    policy: Literal["gated", "reporting"] = "gated"
    require_truth: Patterns = ()
    data: Table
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
