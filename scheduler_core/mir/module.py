"""A MIR file as its embedded IR and one verbatim document per function.

Invariant: `split_module(text).text() == text`. Nothing here looks inside a function's body.
"""

import re
from functools import lru_cache
from typing import Final, final

from scheduler_core.errors import MirError

_NAME: Final = re.compile(r"^name: +(.*?) *$", re.MULTILINE)
_YAML_ESCAPE: Final = re.compile(r"\\(x[0-9A-Fa-f]{2}|u[0-9A-Fa-f]{4}|U[0-9A-Fa-f]{8}|.)")
_NAMED_ESCAPES: Final = {"0": "\0", "a": "\a", "b": "\b", "e": "\x1b", "n": "\n", "t": "\t"}


@final
class Document:
    """One function's YAML document, from its `---` line up to the next one."""

    def __init__(self, name: str, text: str, first_line: int = 1) -> None:
        self.name = name
        self.text = text
        self.first_line = first_line


@final
class MirModule:
    def __init__(self, header: str, documents: list[Document]) -> None:
        self.header = header  # everything above the first function, the IR document included
        self.documents = documents

    def ir_text(self) -> str:
        """The embedded IR without its YAML indentation; empty if the file has none."""
        return _embedded_ir(self.header)

    def with_ir(self, ir_text: str) -> "MirModule":
        start, end = _ir_span(self.header)
        indented = ("\n" + ir_text).replace("\n", "\n  ")
        if start == end:
            return MirModule(f"{self.header}--- |{indented}\n...\n", self.documents)
        return MirModule(self.header[:start] + indented + self.header[end:], self.documents)

    def text(self) -> str:
        return self.header + "".join([document.text for document in self.documents])


@lru_cache(maxsize=1)  # the versions of a module share their header, and each repair asks
def _embedded_ir(header: str) -> str:
    start, end = _ir_span(header)
    return header[start:end].replace("\n  ", "\n")[1:]


def _ir_span(header: str) -> tuple[int, int]:
    opening = 0 if header.startswith("--- |") else header.find("\n--- |") + 1 or -1
    if opening < 0:
        return 0, 0
    start = header.find("\n", opening)
    if start < 0:
        return 0, 0
    end = header.find("\n...", start)
    return start, end if end >= 0 else len(header)


def split_module(text: str) -> MirModule:
    starts = _function_starts(text)
    header = text[: starts[0]] if starts else text
    line = header.count("\n") + 1
    documents: list[Document] = []
    for index, start in enumerate(starts):
        end = starts[index + 1] if index + 1 < len(starts) else len(text)
        document = text[start:end]
        name = _NAME.search(document)
        if name is None:
            raise MirError(line, "this document has no 'name:' key")
        documents.append(Document(unquote_yaml(name.group(1)), document, line))
        line += document.count("\n")
    return MirModule(header, documents)


def unquote_yaml(scalar: str) -> str:
    if len(scalar) > 1 and scalar[0] == scalar[-1] == "'":
        return scalar[1:-1].replace("''", "'")
    if len(scalar) > 1 and scalar[0] == scalar[-1] == '"':
        return _YAML_ESCAPE.sub(_unescape, scalar[1:-1])
    return scalar


def _unescape(match: re.Match[str]) -> str:
    code = match.group(1)
    return chr(int(code[1:], 16)) if len(code) > 1 else _NAMED_ESCAPES.get(code, code)


def _function_starts(text: str) -> list[int]:
    starts: list[int] = []
    position = 0 if text.startswith("---") else _next_marker(text, 0)
    while position >= 0:
        if not text.startswith("--- |", position):
            starts.append(position)
        position = _next_marker(text, position)
    return starts


def _next_marker(text: str, after: int) -> int:
    found = text.find("\n---", after)
    return found + 1 if found >= 0 else -1
