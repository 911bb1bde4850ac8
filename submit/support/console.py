"""What goes to stderr: warnings, errors and the progress bar."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from submit.support.names import printable

Progress = Callable[[int, int], None]  # rows done, and rows known so far


def no_progress(done: int, total: int) -> None:
    pass


def tell(message: str) -> None:
    print(f"gcnsched: {printable(message)}", file=sys.stderr)


def warn(message: str) -> None:
    tell(f"warning: {message}")


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A progress bar, shown only on a terminal and gone afterwards."""
    if not sys.stderr.isatty():
        yield no_progress
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("scheduling"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    ) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total or None)
