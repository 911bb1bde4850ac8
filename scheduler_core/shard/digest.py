"""Hashes of what a symbol means, whatever numbers the printer gave to its neighbours.

Attribute groups and types count by their content. Metadata is renumbered in order of first use,
which keeps the identity of distinct nodes such as alias scopes. Debug nodes count by identity
alone, since a line added at the top of a source file changes them all; only their places count
where a row may name one.
"""

import hashlib
import re
from typing import Final, final

from scheduler_core.ir.analysis.symbols import Symbol, SymbolGraph
from scheduler_core.ir.syntax import ATTRIBUTE_REFERENCE, METADATA_REFERENCE, STRING
from scheduler_core.text import code_bytes

_PREDECESSORS: Final = "; preds = "
_PLACE: Final = re.compile(r'\b(?:line|scope|inlinedAt|file): !?\d+|filename: "[^"]*"')
_INERT_NAMED_METADATA: Final = ("!llvm.dbg.cu", "!llvm.ident", "!llvm.commandline")


def digest_of(parts: list[str]) -> str:
    return hashlib.sha256(code_bytes("\0".join(parts))).hexdigest()


@final
class Hasher:
    def __init__(self, graph: SymbolGraph, with_lines: bool) -> None:
        self._with_lines = with_lines
        self._graph = graph
        self._attributes = {
            token: digest_of([line.partition("=")[2]])
            for token, line in graph.index.attributes.items()
        }
        self._types: dict[str, str] = {}

    def module(self) -> str:
        """A hash of what holds for every function: the target, data layout and module flags."""
        named = [
            self._content(line)
            for token, line in self._graph.index.named_metadata.items()
            if token not in _INERT_NAMED_METADATA and not self._lists_symbols(line)
        ]
        return digest_of(self._graph.index.preamble + named)

    def symbol(self, symbol: Symbol) -> str:
        """A hash of the symbol alone, and of the ways it is used that change its code."""
        uses = f"{symbol.address_taken} {symbol.in_used_list} {symbol.tail_called}"
        text = self._graph.text_of(symbol)
        code = _without_predecessors(text) if symbol.signature else text
        return self._content(uses + code + symbol.machine_code)

    def _lists_symbols(self, line: str) -> bool:
        nodes = self._graph.index.metadata
        return any("@" in nodes.get(token, "") for token in METADATA_REFERENCE.findall(line))

    def _content(self, text: str) -> str:
        parts = [self._type(token) for token in self._graph.types_in(text)]
        text = _move_strings(text, parts)
        parts += [self._attributes.get(token, token) for token in ATTRIBUTE_REFERENCE.findall(text)]
        self._add_with_metadata(ATTRIBUTE_REFERENCE.sub("#", text), parts)
        return digest_of(parts)

    def _add_with_metadata(self, text: str, parts: list[str]) -> None:
        numbers: dict[str, str] = {}
        pending = [text]
        while pending:
            text = pending.pop()
            tokens: list[str] = METADATA_REFERENCE.findall(text)
            parts.append(METADATA_REFERENCE.sub("!", text) if tokens else text)
            for token in tokens:
                if token not in numbers:
                    numbers[token] = str(len(numbers))
                    node = self._graph.index.metadata.get(token, "")
                    if node and not node.startswith(("!DI", "distinct !DI"), len(token) + 3):
                        pending.append(_move_strings(node, parts))
                    elif node and self._with_lines:
                        pending.append(_move_strings(" ".join(_PLACE.findall(node)), parts))
                parts.append(numbers[token])

    def _type(self, token: str) -> str:
        if token not in self._types:
            self._types[token] = ""  # its own line mentions it
            line = self._graph.index.types[token]
            members = [self._type(member) for member in self._graph.types_in(line)]
            self._types[token] = digest_of([line, *members])
        return self._types[token]


def _without_predecessors(function: str) -> str:
    """The comments after labels follow the order of use lists, which any rewrite may turn round."""
    parts: list[str] = []
    done = 0
    at = function.find(_PREDECESSORS)
    while at >= 0:
        line = function[function.rfind("\n", 0, at) + 1 : at]
        end = function.find("\n", at)
        if end >= 0 and line[:1] != " " and line.rstrip().endswith(":") and '"' not in line:
            parts.append(function[done:at])
            done = end
        at = function.find(_PREDECESSORS, at + 1)
    parts.append(function[done:])
    return "".join(parts)


def _move_strings(text: str, parts: list[str]) -> str:
    """Strings count as they are: what looks like a reference inside one is none."""
    if '"' not in text:
        return text
    parts += STRING.findall(text)
    return STRING.sub('""', text)
