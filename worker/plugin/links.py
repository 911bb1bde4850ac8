"""Pairs of links, by which the plug-in finds its schedule file beside its own name."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from scheduler_core.errors import InputError
from worker.plugin.schedule_file import encode_schedules


def link_to(plugin: Path, file: Path, schedules: Iterable[str]) -> Path:
    """A name for the plug-in under which it reads `file`.

    The name follows the content, so a build system or ccache sees new flags after a refresh.
    """
    file = file.absolute()
    digest = hashlib.sha256(os.fsencode(file) + "\n".join(["", *schedules]).encode())
    link = plugin.with_name(f"{digest.hexdigest()[:16]}.so")
    try:
        for name, target in ((link.with_suffix(".schedules"), file), (link, plugin.name)):
            with suppress(FileExistsError):
                name.symlink_to(target)
    except OSError as error:
        raise InputError(f"{plugin.parent}: cannot write: {error.strerror}") from error
    return link


@contextmanager
def link_for(plugin: Path, schedules: Iterable[str]) -> Iterator[Path]:
    """The same for schedules that are in no file, and for one compile."""
    with TemporaryDirectory(prefix="gcnsched-") as folder:
        link = Path(folder, "once.so")
        link.symlink_to(plugin)
        link.with_suffix(".schedules").write_bytes(encode_schedules(schedules))
        yield link
