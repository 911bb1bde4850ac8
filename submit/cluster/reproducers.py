"""Reproducers that come through Redis offer no other commands than a worker of ours would write."""

import re
from typing import Final

from worker.protocol import ShardResult
from worker.service.flags import is_listed

_LINE_WITH_COMMAND: Final = re.compile(rb"(?m)^.*RUN:.*\n?")
_OUR_COMMAND: Final = re.compile(r"[;#] RUN: (?:gcnsched submit|llc)((?: \S+)*?)(?: <)? %s\n")
_OUR_OPTION: Final = re.compile(
    r"--(?:no-cache|verify|expensive-checks)|(?:-mcpu|--mcpu|--opt-level|--strategy)=[\w,:+-]+",
    re.ASCII,
)


def drop_foreign_commands(result: ShardResult) -> None:
    for name in {row.reproducer for row in result.rows if row.reproducer} & result.files.keys():
        result.files[name] = _LINE_WITH_COMMAND.sub(_if_ours, result.files[name])


def _if_ours(line: re.Match[bytes]) -> bytes:
    command = _OUR_COMMAND.fullmatch(line[0].decode(errors="replace"))
    is_ours = command is not None and all(
        _OUR_OPTION.fullmatch(word) or is_listed(word.removeprefix("--llc-arg="))
        for word in command[1].split()
    )
    return line[0] if is_ours else b""
