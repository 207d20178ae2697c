"""Progress and remarks on standard error, where they do not mix with results."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_FEW = 20  # steps that need no lines in a log


def say(text: str) -> None:
    Console(stderr=True, markup=False, highlight=False, emoji=False).print(text, soft_wrap=True)


@contextmanager
def progress_bar(label: str, total: int, quiet: bool = False) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances the bar. A log file gets a line at each quarter instead."""
    console = Console(stderr=True)
    columns = (TextColumn(label, markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    live = console.is_terminal or console.is_jupyter
    with Progress(*columns, console=console, transient=True, disable=quiet or not live) as progress:
        task, done = progress.add_task(label, total=total), 0

        def advance(count: int) -> None:
            nonlocal done
            progress.advance(task, count)
            if total > _FEW and not (quiet or live) and 4 * (done + count) // total > 4 * done // total:
                say(f"{label}: {done + count:,} of {total:,}")
            done += count

        yield advance
