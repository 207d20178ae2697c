"""Solves and installs with rattler: one JSON job on stdin, JSON lines on stdout.

It is a process of its own because rattler can crash the interpreter that loaded it as that exits.
"""

import asyncio
import json
import os
import sys
import threading
from pathlib import Path
from typing import Any

import rattler

# The oldest systems that a lock must run on.
SYSTEMS = {
    "linux": {"__unix": "0", "__linux": "4.18", "__glibc": "2.28"},
    "osx": {"__unix": "0", "__osx": "12.0"},
}


def say(**message: Any) -> None:
    sys.stdout.write(json.dumps(message) + "\n")
    sys.stdout.flush()


class Reporter(rattler.InstallerReporter):
    def on_transaction_operation_complete(self, operation: int) -> None:
        say(step=operation)


def client() -> rattler.Client:
    """With the mirrors, proxies and credentials of the user's rattler configuration."""
    return rattler.Client.from_config(rattler.Config.load_from_default_locations("samefold"))


async def address(channel: str, cache: str) -> str:
    return rattler.Channel(channel).base_url.rstrip("/")


async def solve(
    channel: str, cache: str, platform: str, specs: list[str], constraints: list[str]
) -> list[dict[str, Any]]:
    records = await rattler.solve(
        [channel],
        specs,
        gateway=rattler.Gateway(cache_dir=Path(cache, "repodata"), client=client()),
        platforms=[rattler.Platform(platform), "noarch"],
        constraints=constraints,
        virtual_packages=[
            rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), "0")
            for name, version in SYSTEMS[platform.split("-")[0]].items()
        ],
    )
    return [
        {
            "name": record.name.normalized,
            "version": record.file_name.rsplit("-", 2)[1],
            "build": str(record.build),
            "subdir": record.subdir,
            "file": record.file_name,
            "size": record.size,
            "sha256": (record.sha256 or b"").hex(),
        }
        for record in records
    ]


async def install(channel: str, cache: str, prefix: str, builds: list[dict[str, Any]]) -> None:
    base = await address(channel, cache)
    await rattler.install(
        [_record(build, base) for build in builds],
        target_prefix=prefix,
        cache_dir=Path(cache, "packages"),
        execute_link_scripts=False,
        show_progress=False,
        reporter=Reporter(),  # type: ignore[abstract]  # the other callbacks do nothing
        client=client(),
    )


def _record(build: dict[str, Any], base: str) -> rattler.RepoDataRecord:
    label = getattr(rattler, "BuildString", str)(build["build"])  # a class in the newer supported releases
    package = rattler.PackageRecord(
        build["name"], build["version"], label, 0, build["subdir"],
        sha256=bytes.fromhex(build["sha256"]), size=build["size"],
    )  # fmt: skip
    return rattler.RepoDataRecord(package, build["file"], f"{base}/{build['subdir']}/{build['file']}", base)


def exit_with_parent() -> None:
    """End when the parent does, since an orphan would go on writing without the parent's lock."""
    sys.stdin.read()
    os._exit(1)


def main() -> None:
    job = json.loads(sys.stdin.readline())
    threading.Thread(target=exit_with_parent, daemon=True).start()
    actions: dict[str, Any] = {"address": address, "solve": solve, "install": install}
    try:
        say(result=asyncio.run(actions[job.pop("action")](**job)))
    except Exception as error:
        say(error=str(error).strip())
    os._exit(0)


if __name__ == "__main__":
    main()
