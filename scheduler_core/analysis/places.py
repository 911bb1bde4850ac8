"""The source line that an instruction comes from."""

import posixpath
import re
from collections import Counter
from typing import Final

from scheduler_core.analysis.findings import Place
from scheduler_core.asm.places import own_frames
from scheduler_core.ir.locations import source_locations
from scheduler_core.ir.metadata import Metadata
from scheduler_core.mir.function import Function
from scheduler_core.results import SourceLine

_DEBUG_LOCATION: Final = re.compile(r"debug-location (![0-9]+|!DILocation\([^)]*\))")


def place_of(function: Function, metadata: Metadata, instruction: int) -> Place | None:
    """A machine instruction's place in the source."""
    reference = _DEBUG_LOCATION.search(function.line(instruction))
    return place_at(metadata, reference[1]) if reference else None


def place_at(metadata: Metadata, reference: str) -> Place | None:
    """The innermost line of the user's own code in a debug location."""
    chain = source_locations(metadata, reference)
    paths = [posixpath.join(each.directory, each.file) for each in chain]
    own = [at for at in own_frames(paths) if chain[at].line]
    if not own:
        return None
    innermost = chain[own[0]]
    return Place(
        file=innermost.file,
        directory=innermost.directory,
        line=innermost.line,
        inlined_from=chain[0].function if own[0] else None,
        calls=tuple([SourceLine(paths[at], chain[at].line) for at in own[1:]]),
    )


def line_range(places: list[Place | None]) -> tuple[int, int] | None:
    """The first and last line, in the file that most of them are in."""
    known = [place for place in places if place is not None]
    if not known:
        return None
    file = Counter([place.file for place in known]).most_common(1)[0][0]
    lines = [place.line for place in known if place.file == file]
    return min(lines), max(lines)
