"""Keeps an earlier run's output from passing for that of a run which has failed."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from submit.support.console import tell, warn
from submit.support.files import is_regular, previous_of


def move_aside(path: Path | None) -> None:
    """Renames the file, so that nothing takes it for a new result and nothing is lost."""
    if path is None or not is_regular(path):
        return
    kept = previous_of(path)
    try:
        os.replace(os.path.realpath(path), kept)
    except OSError as error:
        warn(f"{path} is not of this run, and cannot be moved aside: {error.strerror}")
    else:
        tell(f"{path} was not of this run, and is now {kept}")


@contextmanager
def moved_aside_on_error(paths: Iterable[Path | None]) -> Iterator[None]:
    """For the work that comes before these outputs are written. Ctrl-C leaves them alone."""
    try:
        yield
    except Exception:
        for path in paths:
            move_aside(path)
        raise
