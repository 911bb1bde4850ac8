"""The source line that a machine instruction comes from."""

import re
from typing import Final

from scheduler_core.analysis.findings import Place
from scheduler_core.ir.locations import shown_frame, source_locations
from scheduler_core.ir.metadata import Metadata
from scheduler_core.mir.function import Function

_DEBUG_LOCATION: Final = re.compile(r"debug-location (![0-9]+|!DILocation\([^)]*\))")


def place_of(function: Function, metadata: Metadata, instruction: int) -> Place | None:
    """The instruction's place in the source.

    Inlined code counts at the line of its outermost call, unless that is in Triton's Python.
    """
    reference = _DEBUG_LOCATION.search(function.line(instruction))
    chain = source_locations(metadata, reference.group(1)) if reference else []
    chain = chain[: 1 + shown_frame([each.directory + "/" + each.file for each in chain])]
    if not chain or chain[-1].line == 0:
        return None
    outermost = chain[-1]
    return Place(
        file=outermost.file,
        directory=outermost.directory,
        line=outermost.line,
        inlined_from=chain[0].function if len(chain) > 1 else None,
    )
