"""The evidence in each reply of R: the values that it read, and the packages and files that it loaded."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from samefold.core.errors import ReceiptError, SetupError, listing
from samefold.core.loaded import Loaded, OpenedFiles
from samefold.core.quotes import MOST_WARNINGS, Quote
from samefold.r.environment import REnvironment, version_key
from samefold.r.environment.releases import Description
from samefold.r.messages import Reply, Request, split_vectors

# They carry the sample and the reply, and the receipt shows that they changed nothing.
TRANSPORT = ("arrow", "jsonlite")
# glm says this of any weights or fractional response, and predict of any aliased column.
_HARMLESS = (
    "non-integer #successes",
    "prediction from rank-deficient fit",
    "prediction from a rank-deficient",
)


class Receipts:
    """Checks the receipts in the replies of one R process, which reports each package only once."""

    def __init__(self, environment: REnvironment, scratch: Path) -> None:
        self._environment, self._scratch = environment, scratch
        self._namespaces: set[str] = set()
        self._requested = set(TRANSPORT)
        self._opened: OpenedFiles | None = None
        self._sought: set[str] = set()
        self._named: set[str] = set()  # the words of a plug-in's code
        self._known: dict[tuple[object, ...], Loaded] = {}

    def checked_reply(self, request: Request, header: bytes, numbers: bytes) -> Reply:
        said = json.loads(header.decode(errors="replace"))
        error = next(_quotes("R stopped", said["error"]), None)
        self._check_packages(said["packages"])
        if error and (said["unsupported"][0] or request.adapter == "nothing"):
            raise SetupError(f"R cannot run this method. {error.text} Choose another release with --r.")
        _check_values(request, said["digests"], error)
        warnings = [
            q for q in _quotes("R warned", said["warnings"]) if not any(h in q.text for h in _HARMLESS)
        ]
        dropped = "dropped_learner" in said["faults"]
        caught = [Quote.of("R's first error was", text) for text in said["caught"] if error or dropped]
        self._requested.update(request.packages)
        if request.adapter == "plugin":
            self._note_files(Path(request.options["file"]).parent, said)
        return Reply(
            said["estimands"],
            split_vectors(numbers, said["vectors"], said["lengths"]),
            error,
            [*caught, *warnings[:MOST_WARNINGS]],
            said["faults"],
            said["text"],
            self._loaded(tuple(request.packages), dropped),
        )

    def _check_packages(self, reported: list[str]) -> None:
        environment = self._environment
        for name, version, folder in _triples(reported):
            path, expected = Path(folder).resolve(), environment.packages.get(name)
            if expected is None and path.is_relative_to(environment.prefix):
                continue  # part of R itself
            if (
                expected is None
                or path != expected.path.resolve()
                or version_key(version) != version_key(expected.version)
            ):
                pinned = f"{expected.version} at {expected.path}" if expected else "no such package"
                raise ReceiptError(
                    f"R loaded {name} {version} from {path}, but the environment has {pinned}. Remove that copy, "
                    "or ask for its release with --r."
                )
            self._namespaces.add(name)
            self._known.clear()

    def _note_files(self, folder: Path, said: dict[str, Any]) -> None:
        environment = self._environment
        self._opened = self._opened or OpenedFiles(
            folder, [self._scratch, environment.prefix, *environment.libraries]
        )
        read, written, sought = (
            {str(Path(p).resolve()) for p in said[k]} for k in ("read", "written", "sought")
        )
        sought = set(filter(self._opened.matters, sought)) - self._sought
        if self._opened.note(read, written) or sought:
            self._sought |= sought
            self._known.clear()
            for path in map(Path, self._opened.digests.keys() & read):
                if path.suffix.lower() == ".r":
                    self._named.update(re.findall(r"[\w.]+", path.read_text("latin-1")))

    def _loaded(self, requested: tuple[str, ...], dropped: bool) -> Loaded:
        """What one fit loaded: of the packages in a shared process, those that its own ones need."""
        if (requested, dropped) not in self._known:
            unasked = self._namespaces - self._needed_by(self._requested)
            used = self._needed_by([*requested, *unasked, *self._named & self._namespaces]) & self._namespaces
            releases, opened = self._environment.releases, self._opened
            self._known[requested, dropped] = Loaded(
                "R",
                {name: releases[name] for name in ["R", *sorted(used)] if name in releases},
                dict(opened.digests) if opened else {},
                sorted(opened.digests) if opened else [],
                # A learner may have failed for want of a package, which another environment could have.
                [self._environment.digest] if dropped else [],
                sorted(filter(opened.matters, self._sought)) if opened else [],
            )
        return self._known[requested, dropped]

    def _needed_by(self, names: Iterable[str]) -> set[str]:
        return needed_by(names, self._environment)


def needed_by(names: Iterable[str], environment: REnvironment) -> set[str]:
    """The packages themselves, and all that they say that they need."""
    reached = list(names)
    for name in reached:  # grows while it is read
        if package := environment.packages.get(name):
            reached += _dependencies(package.path).difference(reached)
    return set(reached)


@cache
def _dependencies(package: Path) -> frozenset[str]:
    return frozenset(dependency.name for dependency in Description.read(package).dependencies)


def _triples(flat: list[str]) -> Iterator[tuple[str, str, str]]:
    return zip(flat[::3], flat[1::3], flat[2::3], strict=True)


def _quotes(lead: str, conditions: list[str]) -> Iterator[Quote]:
    for kind, place, text in _triples(conditions):
        own = kind == "samefold"
        yield (
            Quote(text, "") if own else Quote.of(f"{lead} with {kind}{f' in {place}' if place else ''}", text)
        )


def _check_values(request: Request, reported: list[str], error: Quote | None) -> None:
    sources = [*([request.sample] if request.sample else []), *request.tables.values()]
    sent = [(name, digest) for source in sources for name, digest in source.digests.items()]
    if len(reported) != len(sent):
        raise ReceiptError(f"R could not read the sample. {error}")
    changed = [repr(name) for (name, digest), theirs in zip(sent, reported, strict=True) if digest != theirs]
    if changed:
        raise ReceiptError(
            f"R read other values than Python in column {listing(changed)}, so no comparison would be valid. "
            "The shared Arrow file may be damaged; run again."
        )
