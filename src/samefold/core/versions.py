"""What decides a Python method's numbers, besides its sample and its options."""

import platform
from functools import cache
from importlib.metadata import version

from samefold.core.files import PACKAGE, json_digest, source_digest

_LIBRARIES = ("formulaic", "numba", "numpy", "pandas", "pyarrow", "scikit-learn", "scipy", "statsmodels")


@cache
def python_versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}}


@cache
def own_source_digest() -> str:
    """A digest of samefold's source. It is cached, as a process loads that source once."""
    return source_digest(PACKAGE.rglob("*.py"))


def python_digest() -> str:
    return json_digest([own_source_digest(), python_versions()])
