"""Finished fits, kept in pieces that are each written whole and named by their own hash."""

import hashlib
import json
import re
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path

import pandas as pd
import pyarrow as pa

from samefold.core.files import digest_if_present, write_atomically
from samefold.core.loaded import Loaded
from samefold.execution import old_store
from samefold.execution.records import Record
from samefold.io.arrow_files import compressed_bytes
from samefold.io.folder import remove_partial_files
from samefold.r.environment import REnvironment

_PIECE = re.compile(r"[0-9a-f]{64}\.(arrow|json|[0-9a-f]{32}\.predictions)")
_LISTED = [*Record._fields[:-1], "generation", "piece", "position"]
_CODE = (".py", ".pyc", ".pyd", ".so", ".r")


class Store:
    """The finished fits of a run: records in `.arrow` pieces, and what their processes loaded in `.json` ones.

    The fits of users' code come in generations, since what changed them may be nothing that can be seen. A run
    uses one generation, which `samefold.execution.reuse` chooses. With no folder, nothing is read or written.
    """

    def __init__(
        self, folder: Path | None, environment: Callable[[], REnvironment], refit: bool = False
    ) -> None:
        self.folder = folder
        self.loaded: dict[str, Loaded] = {}
        self.edited: set[Path] = set()  # since this run began, and perhaps before they were loaded
        self.damaged = 0
        self._environment, self._began = cache(environment), time.time()
        self._digest_now = cache(lambda path: digest_if_present(Path(path)))
        self._contents = lru_cache(8)(self._read_contents)
        self._generations: dict[str, int] = {}  # by lineage
        self._unproved: set[str] = set()  # digests of `Loaded` that this run may not build on
        self._seen: set[str] = set()  # digests of `Loaded` that this run's own fits have cited
        self._unedited: set[tuple[str, str]] = set()  # files that were hashed before any edit
        self._held: dict[str, list[Record]] = defaultdict(
            list
        )  # by scenario: checks that turned out to be new
        listings = [pd.DataFrame(columns=_LISTED)]
        if folder is not None:
            folder.mkdir(exist_ok=True)
            remove_partial_files(folder)
            pieces = [path for path in sorted(folder.iterdir()) if _PIECE.fullmatch(path.name)]
            for path in pieces if refit else ():
                path.unlink()
            listings = list(self._load([] if refit else pieces)) or listings
        self.listing = pd.concat(listings, ignore_index=True).sort_values("replicate", kind="stable")
        self._by_scenario = dict(list(self.listing.groupby("scenario")))

    @property
    def edited_code(self) -> list[str]:
        return sorted(path.name for path in self.edited if path.suffix.lower() in _CODE)

    def changes(self, digest: str) -> list[str]:
        """The files and R packages that are no longer what a stored fit had loaded."""
        if digest not in self.loaded:
            return ["a damaged record"] if digest else []
        loaded = self.loaded[digest]
        changed = [Path(path).name for path, was in loaded.files.items() if self._digest_now(path) != was]
        if loaded.language == "R":
            now = self._environment()
            changed += [name for name, _ in loaded.packages.items() - now.releases.items()]
            changed += ["the R environment"] * (loaded.search not in ([], [now.digest]))
        return changed

    def go_on_with(self, lineage: str, generation: int, unproved: Collection[str] = ()) -> None:
        """Reuse that generation, but for its fits that cite the `unproved`, and add to it."""
        self._generations[lineage] = generation
        self._unproved.update(unproved)

    def stored(self, scenario: str, replicates: range, lineages: Collection[str]) -> dict[str, Record]:
        """The fits that earlier runs left and that still hold, by key."""
        found = {r.key: r for r in self._held[scenario] if r.replicate in replicates}
        if (listing := self._by_scenario.get(scenario)) is None:
            return found
        first, last = listing["replicate"].searchsorted([replicates.start, replicates.stop])
        listing = listing.iloc[first:last]
        listing = listing[listing["lineage"].isin([*lineages, old_store.LINEAGE])]
        holding = {d for d in set(listing["loaded"]) - self._unproved if not self.changes(d)}
        for *record, generation, piece, position in listing.sort_values("piece").itertuples(index=False):
            listed = Record._make([*record, b""])
            current = generation == self._generations.get(listed.lineage, 0) and listed.loaded in holding
            if current and (listed.key not in found or listed.detail):
                found[listed.key] = listed._replace(content=self._contents(piece)[position].as_py())
        return found

    def cited_by(self, stored: Mapping[str, Record]) -> dict[str, Loaded]:
        return {record.loaded: self.loaded[record.loaded] for record in stored.values() if record.loaded}

    def add(self, records: Sequence[Record], loaded: Mapping[str, Loaded], hold: bool = False) -> None:
        """With `hold`, this run's own tasks are given them too."""
        self.loaded |= loaded
        for digest in {record.loaded for record in records} - self._seen - {""}:
            self._note(self.loaded[digest])
        for record in records if hold else ():
            self._held[record.scenario].append(record)
        kept = [
            record._asdict() | {"generation": self._generations.get(record.lineage, 0)}
            for record in records
            if not self.edited or self.edited.isdisjoint(self._paths(record.loaded))
        ]
        if kept and self.folder is not None:
            self._write(compressed_bytes(pa.Table.from_pylist(kept)), ".arrow")

    def _paths(self, digest: str) -> Iterator[Path]:
        return map(Path, self.loaded[digest].files if digest else ())

    def _note(self, loaded: Loaded) -> None:
        self._seen.add(loaded.digest)
        # A file is hashed after it is loaded, so the digest of one that was edited meanwhile proves nothing.
        for name, digest in loaded.files.items() - self._unedited:
            if Path(name).is_file() and Path(name).stat().st_ctime > self._began:
                self.edited.add(Path(name))
            else:
                self._unedited.add((name, digest))
        self._write(loaded.text.encode(), ".json")

    def _write(self, content: bytes, suffix: str) -> None:
        if self.folder is not None:
            write_atomically(self.folder / f"{hashlib.sha256(content).hexdigest()}{suffix}", content)

    def _load(self, pieces: list[Path]) -> Iterator[pd.DataFrame]:
        for path in pieces:
            content = path.read_bytes()
            if not path.name.startswith(hashlib.sha256(content).hexdigest()):
                self.damaged += 1
                path.unlink()
            elif path.suffix == ".json" and "language" in (said := json.loads(content)):
                self.loaded[path.stem] = Loaded(**said)
            elif path.suffix == ".arrow" and len(table := _records(content)):
                listing = table.drop_columns("content").to_pandas()
                yield listing.assign(piece=path.name, position=range(len(listing)))[_LISTED]

    def _read_contents(self, piece: str) -> pa.ChunkedArray:
        assert self.folder is not None
        return _records((self.folder / piece).read_bytes())["content"]


def _records(content: bytes) -> pa.Table:
    table = pa.ipc.open_file(content).read_all()
    if "content" in table.column_names:
        return table
    return pa.Table.from_pylist([record._asdict() | {"generation": 0} for record in old_store.records(table)])
