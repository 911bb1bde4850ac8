"""A MIR file as its embedded IR and one verbatim document per function.

Invariant: `split_module(text).text() == text`. Nothing here looks inside a function's body.
"""

import re
from functools import lru_cache
from typing import Final, final

from scheduler_core.errors import MirError
from scheduler_core.ir.module import IrModule
from scheduler_core.mir.function_info import info_field
from scheduler_core.mir.scalars import unquote_yaml
from scheduler_core.text import readable

_NAME: Final = re.compile(r"^name: +(.*?) *$", re.MULTILINE)
_NEXT_KEY: Final = re.compile(r"\n[^\s#-]")


@final
class Document:
    """One function's YAML document, from its `---` line up to the next one."""

    def __init__(self, name: str, text: str, first_line: int = 1) -> None:
        self.name = name
        self.text = text
        self.first_line = first_line
        self._body_offset = -1
        self._keys = ""

    def body_offset(self) -> int:
        """Where the line before `body:` ends, or else the text."""
        if self._body_offset < 0:
            found = self.text.find("\nbody:")
            self._body_offset = found if found >= 0 else len(self.text)
        return self._body_offset

    def body_has(self, word: str) -> bool:
        """Passes over the list of registers, which is about as long as the body."""
        return self.text.find(word, self.body_offset()) >= 0

    def key_text(self) -> str:
        """The text without the body and the list of registers, which are nearly all of it."""
        if not self._keys:
            text, body = self.text, self.body_offset()
            registers = text.find("\nregisters:", 0, body)
            self._keys = text[:body]
            last = text.rfind("preferred-register:", registers, body)  # to pass over the list
            if registers >= 0 and (
                following := _NEXT_KEY.search(text, max(last, registers + 1), body)
            ):
                self._keys = text[:registers] + text[following.start() : body]
            if "\nmachineFunctionInfo:" not in self._keys:
                later = _NEXT_KEY.search(text, body + 1)  # by hand, keys may follow the body
                self._keys += text[later.start() :] if later else ""
            self._keys += "\n"
        return self._keys

    def field(self, key: str) -> str | None:
        """A scalar of `machineFunctionInfo`."""
        return info_field(self.key_text(), key)


@final
class MirModule:
    def __init__(self, header: str, documents: list[Document], text: str = "") -> None:
        """`text` is the whole module, if the caller has it. That spares a copy of megabytes."""
        self._whole = text, documents
        self.header = header  # everything above the first function, the IR document included
        self.documents = documents

    def ir_text(self) -> str:
        """The embedded IR without its YAML indentation; empty if the file has none."""
        return _embedded_ir(self.header)

    def ir(self) -> IrModule:
        return _indexed_ir(self.header)

    def with_ir(self, ir_text: str) -> "MirModule":
        start, end = _ir_span(self.header)
        indented = ("\n" + ir_text).replace("\n", "\n  ")
        if start == end:
            return MirModule(f"{self.header}--- |{indented}\n...\n", self.documents)
        return MirModule(self.header[:start] + indented + self.header[end:], self.documents)

    def text(self) -> str:
        whole, its_documents = self._whole
        if whole and its_documents is self.documents:
            return whole
        return "".join([self.header, *[each.text for each in self.documents]])


@lru_cache(maxsize=1)  # the versions of a module share their header, and each repair asks
def _embedded_ir(header: str) -> str:
    start, end = _ir_span(header)
    return header[start:end].replace("\n  ", "\n")[1:]


@lru_cache(maxsize=1)
def _indexed_ir(header: str) -> IrModule:
    return IrModule(_embedded_ir(header))


def _ir_span(header: str) -> tuple[int, int]:
    opening = 0 if header.startswith("--- |") else header.find("\n--- |") + 1 or -1
    if opening < 0:
        return 0, 0
    start = header.find("\n", opening)
    if start < 0:
        return 0, 0
    end = header.rfind("\n...", start)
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
        documents.append(Document(readable(unquote_yaml(name.group(1))), document, line))
        line += document.count("\n") if end < len(text) else 0
    return MirModule(header, documents, text)


def _function_starts(text: str) -> list[int]:
    """Where each `---` line starts, apart from that of the IR."""
    markers: list[int] = []
    found = len(text)
    while (found := text.rfind("\n---", 0, found)) >= 0:  # Python searches twice as fast backwards.
        markers.append(found + 1)
    if text.startswith("---"):
        markers.append(0)
    return [start for start in reversed(markers) if not text.startswith("--- |", start)]
