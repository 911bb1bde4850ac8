"""Source positions from debug locations."""

import re
from typing import Final, NamedTuple

from scheduler_core.ir.lexer import integer_literal
from scheduler_core.ir.metadata import Metadata, string_value

# Assembly has only the last part of a path.
_OF_TRITON: Final = re.compile(r"(?:^|triton/language/)(?:standard|core|math|random)\.py$")


class SourceLocation(NamedTuple):
    """A place in the source. Line 0 marks code that the compiler made up or merged."""

    file: str
    directory: str
    line: int
    function: str


def source_locations(metadata: Metadata, reference: str) -> list[SourceLocation]:
    """The position of `!N` or `!DILocation(...)`, then each call that it was inlined at."""
    chain: list[SourceLocation] = []
    for location in _follow(metadata, reference, "inlinedAt"):
        scopes = _follow(metadata, location.get("scope", ""), "scope")
        file = metadata.fields(_first(scopes, "file"))
        chain.append(
            SourceLocation(
                string_value(file.get("filename", "")),
                string_value(file.get("directory", "")),
                integer_literal(location.get("line", "")) or 0,
                string_value(_first(scopes, "name")),
            )
        )
    return chain


def shown_frame(files: list[str]) -> int:
    """Which of the files of an inlined position to show. They come innermost first.

    In C++ that is the outermost, since the others are mostly headers. A helper in Python is the
    user's own code, unless it is part of Triton's language.
    """
    for at, file in enumerate(files):
        if file.endswith(".py") and not _OF_TRITON.search(file):
            return at
    return len(files) - 1


def _follow(metadata: Metadata, reference: str, link: str) -> list[dict[str, str]]:
    nodes: list[dict[str, str]] = []
    seen: set[str] = set()
    while reference not in seen and (fields := metadata.fields(reference)):
        seen.add(reference)
        nodes.append(fields)
        reference = fields.get(link, "")
    return nodes


def _first(nodes: list[dict[str, str]], field: str) -> str:
    for fields in nodes:
        if field in fields:
            return fields[field]
    return ""
