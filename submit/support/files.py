"""Output files that are whole or absent, whenever the program stops."""

import contextlib
import errno
import os
import re
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Final

from scheduler_core.errors import InputError

STDOUT: Final = Path("-")
_DESCRIPTOR: Final = re.compile(r"/dev/std(?:out|err)|(?:/dev|/proc/self)/fd/\d+")


def write_output(path: Path, data: bytes) -> None:
    """Replace the file in one step; `-` is stdout. Raises InputError."""
    if path == STDOUT:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return
    with _naming(path):
        if is_stream(path):
            with path.open("ab") as stream:
                stream.write(data)
            return
        target = Path(os.path.realpath(path))
        with _draft_in(target.parent) as draft:
            draft.write_bytes(data)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)


def write_under(folder: Path, relative: str, data: bytes) -> Path:
    """Writes a file whose path came from a worker, and so may not leave the folder."""
    path = _inside(folder, relative)
    with _naming(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
    write_output(path.absolute(), data)
    return path


def remove_under(folder: Path, relative: str, names: re.Pattern[str]) -> None:
    """Remove the files with such names from one subfolder, if it exists."""
    subfolder = _inside(folder, relative)
    with _naming(subfolder):
        for path in subfolder.glob("*"):
            if names.fullmatch(path.name) and not path.is_dir():
                path.unlink()


def check_files(outputs: Collection[Path], inputs: Iterable[str | Path]) -> None:
    """Refuses outputs that would overwrite an input or each other, or cannot be written."""
    refuse_overwrites(outputs, inputs)
    for path in outputs:
        check_output(path)


def refuse_overwrites(outputs: Iterable[Path], inputs: Iterable[str | Path]) -> None:
    read = {os.path.realpath(path) for path in inputs if Path(path) != STDOUT}
    written = set()
    for path in outputs:
        if os.path.realpath(path) in read and path.is_file():
            raise InputError(f"{path}: refusing to overwrite an input")
        if os.path.realpath(path) in written:
            raise InputError(f"two outputs cannot both go to {path}")
        written.add(os.path.realpath(path))


def check_output(path: Path) -> None:
    """Find out now, not after the run, that a file cannot be written."""
    if path == STDOUT:
        return
    with _naming(path):
        if path.is_dir():
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        if not is_stream(path):
            _probe(Path(os.path.realpath(path)).parent)


def check_folder(folder: Path) -> None:
    """Refuses an output folder that cannot be written. It need not exist yet."""
    if folder == STDOUT:
        raise InputError("a folder cannot go to standard output; write ./- for one of that name")
    with _naming(folder):
        _probe(next(path for path in (folder, *folder.absolute().parents) if path.exists()))


def _inside(folder: Path, relative: str) -> Path:
    if Path(relative).is_absolute() or ".." in Path(relative).parts or "\0" in relative:
        raise InputError(f"{folder}: refusing to write outside it: {relative}")
    return folder / relative


def is_stream(path: Path) -> bool:
    """Whether it must be written to and not replaced, as /dev/null, a pipe or a descriptor."""
    return path.exists() and (not path.is_file() or _DESCRIPTOR.fullmatch(str(path)) is not None)


def is_regular(path: Path) -> bool:
    """Whether an output already exists as an ordinary file."""
    return path != STDOUT and path.is_file() and not is_stream(path)


def previous_of(path: Path) -> Path:
    """Where an output is kept once it no longer counts. For a link, that is beside its target."""
    return Path(f"{os.path.realpath(path) if path.is_symlink() else path}.previous")


def _probe(folder: Path) -> None:
    with _draft_in(folder) as draft:
        draft.touch()


@contextlib.contextmanager
def _draft_in(folder: Path) -> Iterator[Path]:
    draft = folder / f".gcnsched-{os.urandom(8).hex()}"
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot write: {error.strerror}") from error
