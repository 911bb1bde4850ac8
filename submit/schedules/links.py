"""The names under which a build loads the plug-in, each with its own copy of a schedule file.

    NAME.so          a link to the plug-in
    NAME.schedules   the schedules as they were, which is what the plug-in applies
    NAME.source      the file's checksum and path, by which the plug-in tells that it has changed

So the flags alone decide the code, as make, Ninja and ccache assume.
"""

import hashlib
import os
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Final

from scheduler_core.errors import InputError
from scheduler_core.schedule_file import orders_in, parse_schedules, read_bytes
from submit.support.files import write_output
from worker.plugin.schedule_table import encode_table

_KEPT_COPIES: Final = 32  # of each file


def link_to(plugin: Path, file: Path) -> Path:
    """A name for the plug-in under which it applies `file` as it is now. Raises InputError."""
    data, path = read_bytes(file), os.fsencode(file.absolute())
    table = encode_table(each.schedule for each in orders_in(parse_schedules(data, file)))
    link = plugin.with_name(f"{_digest(path)}{_digest(table)}.so")
    write_output(link.with_suffix(".schedules"), table)
    write_output(link.with_suffix(".source"), b"%d %s" % (zlib.crc32(data), path))
    try:
        with suppress(FileExistsError):
            link.symlink_to(plugin.name)
    except OSError as error:
        raise InputError(f"{plugin.parent}: cannot write: {error.strerror}") from error
    with suppress(FileNotFoundError):  # another `flags` is removing them too
        copies = sorted(plugin.parent.glob(f"{_digest(path)}*.schedules"), key=os.path.getmtime)
        for old in copies[:-_KEPT_COPIES]:
            old.unlink()  # its link stays, so that a compile with those flags names the cure
    return link


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
