"""One command in one container, which is gone afterwards however the command ends."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from samefold.core.errors import InputError, SetupError
from samefold.execution.container import access
from samefold.execution.container.engine import engine
from samefold.execution.container.image import ensure_image
from samefold.r.environment import cache
from samefold.r.environment.package_requests import parse_requests

_UNITS = {"m": 2**20, "g": 2**30}
_KILLED = 137


def run_in_container(
    arguments: list[str],
    *,
    inputs: Iterable[Path],
    out: Path,
    requests: Sequence[str] = (),
    memory: str | None = None,
) -> int:
    """Run `samefold *arguments` with no network, relay its output, and return its exit status.

    It can read `inputs` and write to `out`. `requests` are the other R releases that it will ask for.
    `memory` is a size such as "8g"; by default, four fifths of the engine's.
    """
    if os.name != "posix":
        raise SetupError("--container keeps the host's paths, so on Windows run samefold inside WSL.")
    limit, releases = _size(memory) if memory else None, parse_requests(requests)
    access.check_out(out)
    kernels = cache.entry("container", "cache")
    mounts = access.mounts([*inputs, *(r.folder for r in releases.values() if r.folder)], out, kernels)
    with engine() as client:
        image = ensure_image(client, releases)
        limit = limit or client.info()["MemTotal"] * 4 // 5
        for folder in (out, kernels):
            folder.mkdir(parents=True, exist_ok=True)
        with access.lent(out), access.lent(kernels):
            status, out_of_memory = _run(client, image, arguments, mounts, limit)
    if out_of_memory or status == _KILLED:
        cause = "went over" if out_of_memory else "was killed, which usually means that it went over"
        raise SetupError(
            f"The container {cause} its memory limit of {limit / 2**20:,.0f} MB. Raise --memory or lower "
            "--jobs. Finished fits are kept, and the same command resumes."
        )
    return status


def _size(memory: str) -> int:
    size = re.fullmatch(r"(\d+(?:\.\d+)?) ?([mg])i?b?", memory.strip().lower())
    if not size or not float(size[1]):
        raise InputError(f"{memory!r} is not an amount of memory. Write one such as 512m or 8g.")
    return int(float(size[1]) * _UNITS[size[2]])


def _variables(image: str) -> dict[str, str]:
    variables = {
        "SAMEFOLD_IMAGE_ID": image,
        "HOME": str(access.SCRATCH),
        "TMPDIR": str(access.SCRATCH),
        "USER": "samefold",
        "XDG_CACHE_HOME": str(access.CACHE),  # compiled kernels outlive the container
        "COLUMNS": str(shutil.get_terminal_size().columns),
    }
    if sys.stdout.isatty() and sys.stderr.isatty():
        variables |= {"FORCE_COLOR": "1"} | {
            k: os.environ[k] for k in ("TERM", "NO_COLOR") if k in os.environ
        }
    return variables


def _run(client: Any, image: str, arguments: list[str], mounts: list[Any], limit: int) -> tuple[int, bool]:
    """The exit status, and whether any process was killed for want of memory."""
    from docker.errors import APIError
    from docker.utils.socket import STDOUT, frames_iter

    container = client.containers.create(
        image,
        arguments,
        working_dir=str(Path.cwd()),
        environment=_variables(image),
        use_config_proxy=False,
        user="{}:{}".format(*access.container_user()),
        mounts=mounts,
        tmpfs={str(access.SCRATCH): "mode=1777"},
        read_only=True,
        network_mode="none",
        cap_drop=["ALL"],
        security_opt=["no-new-privileges"],
        mem_limit=limit,
        memswap_limit=limit,
        pids_limit=4096,
        # The container exits when this process's end of its stdin closes, and then removes itself.
        stdin_open=True,
        auto_remove=True,
    )
    # A removed container cannot be inspected, so its end is learned from the engine's events.
    with closing(client.events(since=1, filters={"container": container.id}, decode=True)) as events:
        try:
            streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
            with closing(container.attach_socket(params=streams)) as socket:
                container.start()
                for channel, content in frames_iter(socket, tty=False):
                    stream = sys.stdout if channel == STDOUT else sys.stderr
                    stream.buffer.write(content)
                    stream.flush()
        except BaseException:
            with suppress(APIError):  # it is removing itself already
                container.remove(force=True)
            _ending(events)
            raise
        return _ending(events)


def _ending(events: Iterable[dict[str, Any]]) -> tuple[int, bool]:
    """Wait until the container is gone."""
    seen = {}
    for event in events:
        seen[event["Action"]] = event["Actor"]["Attributes"]
        if "destroy" in seen:
            return int(seen.get("die", {}).get("exitCode", 1)), "oom" in seen
    raise SetupError("The container engine stopped during the run. Start it again; the same command resumes.")
