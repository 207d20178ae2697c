"""A child's life: it is told how to set itself up, and then calls each function that it is sent."""

from __future__ import annotations

import inspect
import pickle
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module, machinery
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

from samefold.core.channel import receive, send, take_standard_streams
from samefold.core.errors import SamefoldError
from samefold.execution.host.watch import Watch, is_installed, is_standard

PICKLE_PROTOCOL = 5  # the newest that Python 3.9 reads


class Setup(NamedTuple):
    preload: str  # a module to import before the first call, whose time limit it would otherwise use up
    search: Sequence[str] | None = None  # in place of the interpreter's own `sys.path`
    folder: str | None = None  # where the user's modules are, if it runs their code


class _SourceLoader(machinery.SourceFileLoader):
    """Compiles from source each time. Cached bytecode misses a quick edit that keeps the file's size."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def _find_users_modules(folder: str) -> machinery.FileFinder:
    path = Path(folder)
    own = path.is_relative_to(Path(__file__).parents[2])
    if own or is_installed(path) or is_standard(path) or not path.is_dir():
        raise ImportError  # leaves it to the usual finders
    return machinery.FileFinder(
        folder,
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (_SourceLoader, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    )


def _set_up(setup: Setup) -> Watch | None:
    if setup.search is not None:
        sys.path[:] = setup.search
    sys.path_hooks.insert(0, _find_users_modules)
    sys.path_importer_cache.clear()
    import_module(setup.preload)
    if setup.folder is None:
        return None
    sys.path.append(setup.folder)
    return Watch(Path(setup.folder))


def serve() -> None:
    requests, replies = take_standard_streams()

    def reply(kind: str, value: Any = None) -> None:
        send(replies, pickle.dumps((kind, value), PICKLE_PROTOCOL))

    watch = _set_up(pickle.loads(receive(requests)))
    reply("ready")
    while True:
        try:
            request = receive(requests)
        except EOFError:
            return
        try:
            function, arguments = pickle.loads(request)
            result = function(*arguments)
            for value in result if inspect.isgenerator(result) else [result]:
                reply("value", value)
            reply("done", watch.news() if watch else None)
        except (SamefoldError, OSError) as error:
            reply("raised", error)
        except Exception:
            reply("raised", RuntimeError(traceback.format_exc()))
