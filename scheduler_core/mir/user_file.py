"""A MIR file from a user, who may have saved it anyhow, or only in part."""

import re
from collections import Counter
from typing import Final

from scheduler_core.errors import InputError, MirError
from scheduler_core.mir.module import MirModule, split_module
from scheduler_core.mir.yaml_layout import in_printed_layout
from scheduler_core.text import with_unix_line_ends

TRITON_DAG_MARKER: Final = "\n---\n========== SCHEDULING DAG ==========\n"

_PRINTED_START: Final = "--- |\n  ; ModuleID = "
_LAST_INSTRUCTION: Final = re.compile(
    r"S_ENDPGM \d+|SI_(?:TC)?RETURN|S_BRANCH %bb\.\d+|S_SETPC_B64"
)


def split_user_file(text: str) -> MirModule:
    """Splits it by function, with Unix line ends and without the graph that Triton appends."""
    text = with_unix_line_ends(text.removeprefix("\ufeff"))
    dag = text.find(TRITON_DAG_MARKER)
    text = text[: dag + 1] if dag >= 0 else text
    text = text if text.endswith("\n") else text + "\n"
    if text.startswith(_PRINTED_START):
        return split_module(text)
    text, added_lines = in_printed_layout(text)
    module = split_module(text)
    for document in module.documents:  # Errors must give the lines of the user's own file.
        document.first_line -= sum([1 for line in added_lines if line <= document.first_line])
    return module


def check_complete(module: MirModule) -> None:
    """Raises InputError if it is cut short.

    A hand-written file may lack the closing `...`. That is a sign of damage only if the file closes
    another document, and its last instruction does not end the function.
    """
    if not module.documents:
        raise InputError("MIR with no machine function; is the file truncated?")
    name, count = Counter([document.name for document in module.documents]).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} machine functions are named '{name}'")
    last = module.documents[-1]
    if last.text.rfind("\n...") >= 0:
        return
    lines = last.text.rstrip().split("\n")
    code = [line for line in lines if line.strip() and not line.lstrip().startswith((";", "#"))]
    has_its_end = _LAST_INSTRUCTION.search(code[-1]) or "\n..." not in module.text()
    if "\nbody:" not in last.text or not has_its_end:
        line = last.first_line + len(lines) - 1
        raise MirError(line, f"truncated: '{last.name}' ends without the closing '...'")
