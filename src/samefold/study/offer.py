"""What a study file can name. The harness is handed this, and knows nothing in it by name."""

import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from samefold.core.errors import InputError, suggest
from samefold.core.layout import BuiltInLaw, Layout
from samefold.core.method import MethodKind
from samefold.study.study_file import StudyFile, Table


@dataclass(frozen=True)
class Catalogue:
    home: str  # as `module:name`, by which another process finds it
    study: type[StudyFile]
    studies: Path  # the folder of the built-in ones
    methods: Mapping[str, MethodKind]
    plugins: Mapping[str, MethodKind]  # by the ending of the file's name
    laws: Mapping[str, BuiltInLaw]
    layout_keys: Sequence[str]  # of `[data]`
    # From the study, one of its variations and its `[data]`. What is wrong is added to the list.
    layout: Callable[[Any, Any, Table, list[str]], Layout | None]

    def __reduce__(self) -> tuple[Callable[[str], Any], tuple[str]]:
        return resolve_name, (self.home,)

    @property
    def built_in_studies(self) -> list[str]:
        return sorted(path.stem for path in self.studies.glob("*.toml"))

    def study_path(self, study: str | Path) -> Path:
        """A file, or else the built-in study of that name."""
        if not isinstance(study, str | PathLike):
            raise InputError(
                f"The study is a {type(study).__name__}. Give a file's path, a built-in name or sf.Study(...)."
            )
        if Path(study).is_file():
            return Path(study).resolve()
        if str(study) in self.built_in_studies:
            return self.studies / f"{study}.toml"
        raise InputError(
            f"There is no study file or built-in study {str(study)!r}. {suggest(str(study), self.built_in_studies)}"
        )

    def load(self, study: str | Path | StudyFile) -> StudyFile:
        if isinstance(study, StudyFile):
            return study
        path = self.study_path(study)
        try:
            contents = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise InputError(
                f"{path.name} is not a TOML study file in UTF-8: {error}. To write one for a data file, "
                f"run `samefold init`."
            ) from None
        return self.study.parse({"name": path.stem, **contents, "folder": path.parent}, path.name)
