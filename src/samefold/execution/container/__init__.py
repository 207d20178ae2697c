"""Running samefold inside one image that holds both languages."""

from samefold.execution.container.launch import run_in_container

__all__ = ["run_in_container"]
