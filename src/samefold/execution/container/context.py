"""The files that the image is built from, one folder for each layer of the Containerfile."""

import io
import json
import ssl
import tarfile
from collections.abc import Iterable, Mapping
from importlib.metadata import distribution
from pathlib import Path

from samefold.core.files import PACKAGE, shipped
from samefold.r.environment import conda
from samefold.r.environment.locks import REFERENCE_PLATFORM, lock_file, read_lock
from samefold.r.environment.package_requests import PackageRequest
from samefold.r.environment.releases import visible_files

Files = dict[str, bytes]


def defining_files(requests: Mapping[str, PackageRequest]) -> Files:
    """All that decides what the image holds. None of it depends on the machine or needs the network."""
    containers = shipped("containers")
    package = _under("samefold", PACKAGE)
    package |= _under("samefold/_shipped/r_runner", shipped("r_runner"))
    package |= _under("samefold/_shipped/containers", containers)
    version = distribution("samefold").version
    app = package | {
        "entry.py": (containers / "entry.py").read_bytes(),
        f"samefold-{version}.dist-info/METADATA": f"Name: samefold\nVersion: {version}\n".encode(),
    }
    installer = {name: content for name, content in package.items() if _installs_r(name)} | {
        **{f"samefold/{folder}__init__.py": b"" for folder in ("", "core/", "r/")},
        "install_r.py": (containers / "install_r.py").read_bytes(),
    }
    return {
        "Containerfile": (containers / "Containerfile").read_bytes(),
        **{f"installer/{name}": content for name, content in installer.items()},
        **_request_files(requests.values()),
        **{f"app/{name}": content for name, content in app.items()},
    }


def bootstrap_files() -> Files:
    """What installs Python into a bare base image: micromamba, and the lock with this machine's addresses."""
    lock, channel = read_lock(f"python-{REFERENCE_PLATFORM}"), conda.channel_address()
    prefix, _ = conda.install(lock["installer"], "micromamba", lambda _: True)
    addresses = [f"{channel}/{b['subdir']}/{b['file']}#sha256:{b['sha256']}" for b in lock["builds"]]
    certificates = sorted(ssl.create_default_context().get_ca_certs(binary_form=True))
    return {
        "python/micromamba": (prefix / "bin/micromamba").read_bytes(),
        "python/explicit.txt": "\n".join(["@EXPLICIT", *addresses, ""]).encode(),
        "python/certificates.pem": "".join(map(ssl.DER_cert_to_PEM_cert, certificates)).encode(),
    }


def archive(files: Files) -> io.BytesIO:
    """With no times or owners, so that the engine sees unchanged layers as unchanged."""
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as tar:
        for name, content in sorted(files.items()):
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o755
            tar.addfile(member, io.BytesIO(content))
    stream.seek(0)
    return stream


def _under(name: str, folder: Path) -> Files:
    paths = (path for path in visible_files(folder) if "__pycache__" not in path.parts)
    return {f"{name}/{path.as_posix()}": (folder / path).read_bytes() for path in paths}


def _installs_r(name: str) -> bool:
    names = ("cran", f"r-{REFERENCE_PLATFORM}", f"on-demand-{REFERENCE_PLATFORM}")
    locks = [f"_shipped/containers/locks/{lock_file(n).name}" for n in names]
    parts = ("core/errors.py", "core/files.py", "r/environment/", "_shipped/r_runner/env_", *locks)
    return name.removeprefix("samefold/").startswith(parts)


def _request_files(requests: Iterable[PackageRequest]) -> Files:
    """A source folder is known by its content, so its copy serves the request for the original."""
    files, texts = Files(), []
    for request in requests:
        if request.folder:
            files |= _under(f"requests/{request.name}", request.folder)
            texts.append(f"/opt/samefold/requests/{request.name}")
        else:
            texts.append(f"{request.name}=={request.version}" if request.version else request.name)
    return files | {"requests/requests.json": json.dumps(sorted(texts)).encode()}
