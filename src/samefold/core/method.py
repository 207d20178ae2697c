"""A method of a study, as the harness knows it: built in or plugged in, in Python or in R."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple, Protocol, Self
from uuid import uuid4

from pydantic import BeforeValidator, Field, PositiveFloat

from samefold.core.errors import InputError
from samefold.core.files import json_digest
from samefold.core.fit import Fit
from samefold.core.sample import Sample
from samefold.core.settings import Settings
from samefold.core.versions import python_digest

PLUGIN_TIME_LIMIT = 600.0
PACKAGE_TIME_LIMIT = 6 * 3600.0
SHARES_PREDICTIONS = "One side takes the other's predictions, so a match does not cover the learners."
Releases = Mapping[str, str]  # of R packages, by name


def _not_a_switch(count: Any) -> Any:
    if isinstance(count, bool):
        raise ValueError("give the number of folds, not true or false.")
    return count


FoldCount = Annotated[int, Field(ge=1), BeforeValidator(_not_a_switch)]


class MethodUse(Settings):
    """The keys that any method takes. The rest are its own options."""

    use: str
    folds: FoldCount | None = None
    weighted: bool = True
    known: bool = True
    takes: str | None = None
    time_limit: PositiveFloat | None = None


class PluginOptions(Settings):
    arguments: dict[str, Any] = {}


@dataclass(frozen=True)
class Plugin:
    file: Path
    name: str

    def __str__(self) -> str:
        return f"{self.file.name}:{self.name}"


def find_plugin(text: str, folder: Path, suffixes: tuple[str, ...] = (".py",)) -> Plugin | None:
    """`mine.py:fit` as a file and a function; None if the text is not of that form."""
    file, _, name = text.rpartition(":")
    if Path(file).suffix.lower() not in suffixes:
        return None
    if not (folder / file).is_file():
        raise InputError(
            f"There is no file {folder / file} for the plug-in {text!r}. Paths start at the study file."
        )
    return Plugin((folder / file).resolve(), name)


class FitContext(Protocol):
    """What the harness lends a method for one fit."""

    releases: Releases
    detail: bool  # whether to keep the stages, and the tables that another method can take

    def in_python(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call a function in the method's own Python process, under its time limit."""

    def in_r(self, question: Any) -> Fit:
        """The fit that a question reads from R's reply, which may be a stored one."""


@dataclass(frozen=True)
class Method(ABC):
    name: str
    usage: MethodUse
    options: Any  # the method's own `Settings`
    folder: Path  # where the user's modules are
    plugin: Plugin | None

    in_r: ClassVar[bool] = False

    @abstractmethod
    def fit(self, sample: Any, context: FitContext) -> Fit:
        """On its view of a sample. Raises `FitError` if that has no answer."""

    def resolve(self, sample: Any, releases: Releases) -> Any:
        """Its options, with every default settled. Raises `InputError` if it cannot run on that sample."""
        return self.options

    def check(self, sample: Any, releases: Releases) -> list[str]:
        """Raise now what `fit` would raise of its options. Returns remarks for the analyst."""
        self.resolve(sample, releases)
        return []

    @cached_property
    def identity(self) -> str:
        """Everything about the method that can change a fit, its code and its environment aside."""
        usage = self.usage.model_dump(exclude={"time_limit", "takes"}, exclude_defaults=True)
        described = [usage, self.given, str(self.plugin and self.plugin.file)]
        # An object such as a fitted pipeline has no reliable digest, so its fits are never reused.
        return json_digest(json.dumps(described, default=_describe))

    @cached_property
    def lineage(self) -> str:
        """The digest that its stored fits share. Empty for an R package, whose replies are stored by request."""
        if self.in_r and not self.plugin:
            return ""
        return json_digest([self.name, self.identity, None if self.in_r else python_digest()])[:32]

    @property
    def sample_type(self) -> type[Sample]:
        return Sample

    @property
    def target(self) -> str:
        """What its estimands mean, where their names do not say. Only equal targets are compared."""
        return ""

    @property
    def shares(self) -> str:
        """What a match leaves out if this method takes the other side's tables."""
        return SHARES_PREDICTIONS

    @property
    def r_packages(self) -> tuple[str, ...]:
        return ()

    def libraries(self, releases: Releases) -> dict[str, str]:
        """What it is known to load or to follow, without being watched, and the version of each."""
        return {}

    @property
    def loads_user_code(self) -> bool:
        return self.plugin is not None

    @property
    def isolated(self) -> bool:
        """Whether it can load code of its own choosing, which could alter what another method runs."""
        return self.loads_user_code

    @property
    def owner(self) -> str:
        """Names its own process. Empty for a method that can share one."""
        return f"{self.name} {self.identity}" if self.isolated else ""

    @property
    def in_own_process(self) -> bool:
        return self.in_r or self.isolated or self.usage.time_limit is not None

    @property
    def time_limit(self) -> float:
        return self.usage.time_limit or (PLUGIN_TIME_LIMIT if self.plugin else PACKAGE_TIME_LIMIT)

    @property
    def given(self) -> dict[str, Any]:
        """The options that the study sets."""
        return {name: getattr(self.options, name) for name in sorted(self.options.model_fields_set)}

    def view(self, sample: Sample) -> Sample:
        if not isinstance(sample, self.sample_type):
            raise InputError(f"methods.{self.name}: this method needs {self.sample_type.NEEDS}.")
        return sample.seen_by(folds=self.usage.folds, weighted=self.usage.weighted, known=self.usage.known)

    def with_options(self, **changes: Any) -> Self:
        return replace(self, options=type(self.options)(**self.given | changes)) if changes else self

    def without_variance(self) -> Self:
        """The same method with no resampling, for a draw where only the estimate counts."""
        return self

    def former_defaults(self, release: str) -> dict[str, Any]:
        """The further options under which it gives what it gave in that release of samefold."""
        return {}


class MethodKind(NamedTuple):
    """What a study's `use` names."""

    options: type[Settings]
    make: Callable[..., Method]  # from the fields of `Method`
    implied: Callable[[MethodUse], dict[str, Any]] = lambda usage: {}  # options, unless the study sets them


def _describe(value: object) -> object:
    return value.model_dump() if isinstance(value, Settings) else uuid4().hex
