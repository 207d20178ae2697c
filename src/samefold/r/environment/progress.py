"""Progress of an install, on stderr."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(task: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Show a bar on a terminal, or one line in a log. Yields the function that advances it."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    if not console.is_terminal:
        console.out(f"{task} ...", highlight=False)
    label = TextColumn("{task.description}", markup=False)
    columns = label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        identifier = bar.add_task(task, total=total)
        yield lambda: bar.advance(identifier)
