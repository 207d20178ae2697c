"""The image: built on first use, and reused until what it is built from changes."""

import os
import re
from collections.abc import Mapping
from hashlib import sha256
from typing import Any

from samefold.core.errors import RegistryError, SetupError
from samefold.core.files import json_digest
from samefold.execution.container.context import Files, archive, bootstrap_files, defining_files
from samefold.execution.container.engine import LOCAL_ROUTE
from samefold.r.environment.package_requests import PackageRequest
from samefold.r.environment.progress import progress

PLATFORM = "linux/amd64"
_NETWORK_SETTING = re.compile(r"SAMEFOLD_(CONDA_CHANNEL|CRAN_MIRROR)|(?i:(https?|no)_proxy)")
_REGISTRY_STATUS = 3  # with which containers/install_r.py exits


def ensure_image(client: Any, requests: Mapping[str, PackageRequest]) -> str:
    """The id of the image that has this samefold and these R releases."""
    files, base = defining_files(requests), os.environ.get("SAMEFOLD_BASE_IMAGE")
    contents = {name: sha256(content).hexdigest() for name, content in files.items()}
    tag = "samefold:" + json_digest([contents, base and (_image_id(client, base) or base)])[:16]
    return _image_id(client, tag) or _build(client, files | bootstrap_files(), tag, base)


def _image_id(client: Any, name: str) -> str | None:
    from docker.errors import ImageNotFound

    try:
        return str(client.images.get(name).id)
    except ImageNotFound:
        return None


def _build(client: Any, files: Files, tag: str, base: str | None) -> str:
    arguments = {name: value for name, value in os.environ.items() if _NETWORK_SETTING.fullmatch(name)}
    steps = len(re.findall(rb"^[A-Z]+ ", files["Containerfile"], re.MULTILINE))
    log = ""
    with progress("Building the container image", steps) as advance:
        for event in client.api.build(
            fileobj=archive(files),
            custom_context=True,
            dockerfile="Containerfile",
            tag=tag,
            buildargs=arguments | ({"BASE": base} if base else {}),
            platform=PLATFORM,
            network_mode="host",
            rm=True,
            forcerm=True,
            decode=True,
        ):
            if "errorDetail" in event:
                raise _failure(log, event["errorDetail"])
            if event.get("stream", "").startswith("Step "):
                log = ""
                advance()
            else:
                log += event.get("stream", "")
    return str(client.images.get(tag).id)


def _failure(log: str, detail: Mapping[str, Any]) -> SetupError:
    lines = re.sub(r"\x1b\[[0-9;]*m", "", log).splitlines()
    told = [
        line for line in lines if line.strip() and not line.startswith((" --->", "Removing intermediate"))
    ]
    if "code" not in detail or not told:  # the engine failed, not a command in the build
        told += [detail["message"], "SAMEFOLD_BASE_IMAGE chooses another base image."]
    kind = RegistryError if detail.get("code") == _REGISTRY_STATUS else SetupError
    return kind("\n  ".join(["The container image cannot be built:", *told[-15:]]) + f"\n{LOCAL_ROUTE}")
