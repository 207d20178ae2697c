"""What R packages say about themselves: versions, DESCRIPTION files and contents."""

import operator
import re
from dataclasses import dataclass
from email.parser import HeaderParser
from pathlib import Path
from typing import Self

from samefold.core.errors import SetupError
from samefold.core.files import file_digest, json_digest

NAME = r"[A-Za-z][A-Za-z0-9.]*"
VERSION = r"[0-9]+(?:[.\-_][0-9]+)+"
_RELATIONS = {
    ">=": operator.ge, ">": operator.gt, "==": operator.eq,
    "<=": operator.le, "<": operator.lt, "!=": operator.ne,
}  # fmt: skip
_DEPENDENCY = re.compile(rf"\s*({NAME})\s*(?:\(\s*([<>]=?|[=!]=)\s*({VERSION})\s*\))?")


def version_key(version: str) -> tuple[int, ...]:
    """Orders versions as R does: 1.3-0, 1.3.0 and 1.3 are the same."""
    parts = [int(part) for part in re.findall(r"[0-9]+", version)]
    while parts and parts[-1] == 0:
        parts.pop()
    return tuple(parts)


@dataclass(frozen=True)
class Dependency:
    name: str
    relation: str | None = None
    version: str | None = None

    def accepts(self, version: str) -> bool:
        if self.relation is None or self.version is None:
            return True
        return bool(_RELATIONS[self.relation](version_key(version), version_key(self.version)))

    def __str__(self) -> str:
        return f"{self.name} {self.relation} {self.version}" if self.relation else self.name


@dataclass(frozen=True)
class Description:
    name: str
    version: str
    dependencies: tuple[Dependency, ...]  # what it needs to load, R itself among them
    compiled: bool

    @classmethod
    def parse(cls, text: str) -> Self:
        fields = HeaderParser().parsestr(text)
        listed = f"{fields.get('Depends', '')},{fields.get('Imports', '')}".split(",")
        return cls(
            name=fields.get("Package", "").strip(),
            version=fields.get("Version", "").strip(),
            dependencies=tuple(Dependency(*m.groups()) for m in map(_DEPENDENCY.match, listed) if m),
            compiled=fields.get("NeedsCompilation", "").strip() == "yes",
        )

    @classmethod
    def read(cls, folder: Path) -> Self:
        file = folder / "DESCRIPTION"
        # The fields that matter here are ASCII, whatever encoding the authors' names are in.
        found = cls.parse(file.read_text("latin-1") if file.is_file() else "")
        if not (re.fullmatch(NAME, found.name) and re.fullmatch(VERSION, found.version)):
            raise SetupError(
                f"{folder} is not an R package: it has no DESCRIPTION file with a Package and a Version. "
                "Give the folder that holds that file."
            )
        return found

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


def visible_files(folder: Path) -> list[Path]:
    """A package's files, without version control's and editors' hidden ones."""
    relative = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return sorted(path for path in relative if not any(part.startswith(".") for part in path.parts))


def tree_digest(folder: Path) -> str:
    return json_digest([(path.as_posix(), file_digest(folder / path)) for path in visible_files(folder)])
