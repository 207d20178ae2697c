"""The connection to a container engine."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from samefold.core.errors import SetupError

LOCAL_ROUTE = "Without --container, samefold installs the same pinned R itself and needs no engine."


@contextmanager
def engine() -> Iterator[Any]:
    """A docker client whose errors become messages."""
    try:
        import docker
    except ImportError as error:
        raise SetupError(f"--container needs `pip install 'samefold[container]'`. {LOCAL_ROUTE}") from error
    try:
        client = docker.from_env(timeout=None)  # a run may be silent for hours
    except docker.errors.DockerException as error:
        raise SetupError(
            f"No container engine answers ({_cause(error)}). Start Docker, or set DOCKER_HOST. {LOCAL_ROUTE}"
        ) from error
    try:
        with closing(client):
            yield client
    except docker.errors.APIError as error:
        raise SetupError(f"The container engine refused: {error.explanation}. {LOCAL_ROUTE}") from error


def _cause(error: BaseException) -> BaseException:
    """The system's own words, from beneath the HTTP library's."""
    beneath = error.__cause__ or error.__context__
    return _cause(beneath) if beneath else error
