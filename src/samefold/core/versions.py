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
    """Python's code is loaded once in a process."""
    return source_digest(PACKAGE.rglob("*.py"))


def python_digest() -> str:
    return json_digest([own_source_digest(), python_versions()])
