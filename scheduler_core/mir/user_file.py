"""A MIR file from a user, who may have saved it anyhow, or only in part."""

import re
from collections import Counter
from typing import Final

from scheduler_core.errors import InputError, MirError
from scheduler_core.mir.module import MirModule, split_module
from scheduler_core.text import with_unix_line_ends

TRITON_DAG_MARKER: Final = "\n---\n========== SCHEDULING DAG ==========\n"

_LAST_INSTRUCTION: Final = re.compile(
    r"S_ENDPGM \d+|SI_(?:TC)?RETURN|S_BRANCH %bb\.\d+|S_SETPC_B64"
)


def split_user_file(text: str) -> MirModule:
    """Splits it by function, with Unix line ends and without the graph that Triton appends."""
    text = with_unix_line_ends(text.removeprefix("\ufeff"))
    dag = text.find(TRITON_DAG_MARKER)
    text = text[: dag + 1] if dag >= 0 else text
    return split_module(text if text.endswith("\n") else text + "\n")


def check_complete(module: MirModule) -> None:
    """Raises InputError if it is cut short. A hand-written file may lack the closing `...`."""
    if not module.documents:
        raise InputError("MIR with no machine function; is the file truncated?")
    name, count = Counter([document.name for document in module.documents]).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} machine functions are named '{name}'")
    last = module.documents[-1]
    if last.text.rfind("\n...") >= 0:
        return
    final_line = last.text.rstrip().rpartition("\n")[2]
    if "\nbody:" not in last.text or not _LAST_INSTRUCTION.search(final_line):
        line = last.first_line + last.text.rstrip().count("\n")
        raise MirError(line, f"truncated: '{last.name}' ends without the closing '...'")
