"""Prints some symbols of a module as a module of their own.

Symbols keep their order and everything keeps its number, so MIR documents stay valid beside the
result. What the absent rest of the module did to them is restored by stand-ins:

- An anchor is a caller that is never compiled. It keeps a local function from being dropped, says
  whether that is tail-called, and enters a recursive cycle where the whole module enters it.
- A table of pointers takes the addresses that the whole module takes.
"""

import re
from typing import Final, final

from scheduler_core.ir.analysis.call_order import CallOrder
from scheduler_core.ir.analysis.symbols import Symbol, SymbolGraph
from scheduler_core.ir.syntax import (
    ATTRIBUTE_REFERENCE,
    METADATA_REFERENCE,
    NAME,
    SYMBOL_OR_STRING,
    Signature,
)
from scheduler_core.support.graph_walks import reachable

_COMDAT: Final = re.compile(rf" comdat(?:\((\${NAME})\)|(?=[ ,]|$))")
_UNIT_LISTS: Final = re.compile(r", (?:enums|retainedTypes|globals|imports|macros): ![0-9]+")
_COMPILE_UNIT: Final = "distinct !DICompileUnit("
_TAKEN: Final = "@gcnsched.taken"
_COMPILE_UNITS: Final = "!llvm.dbg.cu"


@final
class ModuleWriter:
    def __init__(self, graph: SymbolGraph, order: CallOrder) -> None:
        self._graph = graph
        self._order = order
        self._rank = [0] * len(graph.symbols)
        for rank, function in enumerate([each for cycle in order.cycles for each in cycle]):
            self._rank[function] = rank
        self._named_metadata = [
            line for token, line in graph.index.named_metadata.items() if token != _COMPILE_UNITS
        ]

    def write(self, present: list[int], owned: set[int], uncompiled: set[int]) -> str:
        """The IR of a cut.

        `present` ascends; `owned` must be compiled, and `uncompiled` need not be.
        """
        symbols = [self._graph.symbols[number] for number in present]
        anchors, pinned = self._anchors(present, owned, uncompiled)
        # A shard that is cut again gets a new table.
        variables = [s for s in symbols if s.signature is None and s.token != _TAKEN]
        globals_ = [self._graph.text_of(each) for each in variables]
        functions = [
            self._definition(number, number in uncompiled)
            for number in present
            if self._graph.symbols[number].signature is not None
        ]
        body = "\n".join(globals_ + _pointer_tables(symbols, pinned) + anchors + functions)
        users = body + "".join([symbol.machine_code for symbol in symbols])
        metadata = self._metadata(users, {symbol.token for symbol in symbols})
        sections = [
            self._graph.index.source_filename,
            *self._graph.index.preamble,
            *self._types(users + "\n".join(metadata)),
            *self._comdats(symbols),
            body,
            *self._attributes(body),
            *metadata,
        ]
        return "\n".join(sections) + "\n"

    def _definition(self, number: int, uncompiled: bool) -> str:
        symbol = self._graph.symbols[number]
        text = self._graph.text_of(symbol)
        signature = symbol.signature
        if not uncompiled or signature is None:
            return text
        # Callers address a local function directly, and must go on doing so.
        visibility = "dso_local " if signature.is_local else signature.visibility
        rest = _COMDAT.sub("", signature.rest)
        _, newline, body = text.partition("\n")
        head = f"define available_externally {visibility}{signature.result}{signature.token}"
        return head + rest + newline + body

    def _anchors(
        self, present: list[int], owned: set[int], uncompiled: set[int]
    ) -> tuple[list[str], list[str]]:
        """The anchors, and the functions that need one but cannot be called."""
        anchors: list[str] = []
        pinned: list[str] = []
        called = reachable(self._graph.callees, list(owned))
        for number in sorted(present, key=self._rank.__getitem__):
            symbol = self._graph.symbols[number]
            signature = symbol.signature
            if signature is None:
                continue
            if number in owned:
                at_risk = self._may_be_dropped(symbol, signature)
            else:  # carried for the sake of an unknown call, without its callers
                stranded = number not in called and number not in uncompiled
                at_risk = stranded and signature.is_local and self._is_kept_in_module(number)
            tail_called = symbol.tail_called and number not in uncompiled
            if at_risk or tail_called or number in self._order.cycle_entries:
                if _is_callable(signature):
                    anchors.append(_anchor(signature, len(anchors), symbol.tail_called))
                else:
                    pinned.append(symbol.token)
        return anchors, pinned

    def _may_be_dropped(self, symbol: Symbol, signature: Signature) -> bool:
        if signature.linkage.startswith("linkonce"):
            return "alwaysinline" in self._graph.attributes_of(symbol)
        return signature.is_local

    def _is_kept_in_module(self, number: int) -> bool:
        inlined = "alwaysinline" in self._graph.attributes_of(self._graph.symbols[number])
        return number in self._order.reached and not inlined

    def _types(self, text: str) -> list[str]:
        found = self._graph.types_in(text)
        seen = set(found)
        lines: list[str] = []
        while found:
            lines.append(self._graph.index.types[found.pop()])
            members = [token for token in self._graph.types_in(lines[-1]) if token not in seen]
            seen.update(members)
            found += members
        return lines

    def _comdats(self, symbols: list[Symbol]) -> list[str]:
        comdats = self._graph.index.comdats
        if not comdats:
            return []
        tokens: list[str] = []
        for symbol in symbols:
            line = symbol.signature.rest if symbol.signature else self._graph.text_of(symbol)
            tokens += [named or "$" + symbol.token[1:] for named in _COMDAT.findall(line)]
        return [comdats[token] for token in dict.fromkeys(tokens) if token in comdats]

    def _attributes(self, text: str) -> list[str]:
        groups = self._graph.index.attributes
        tokens: list[str] = ATTRIBUTE_REFERENCE.findall(text)
        return [groups[token] for token in dict.fromkeys(tokens) if token in groups]

    def _metadata(self, text: str, symbols: set[str]) -> list[str]:
        nodes: dict[int, str] = {}
        units: list[str] = []
        seen: set[str] = set()
        pending = [text, *self._named_metadata]
        while pending:
            for token in METADATA_REFERENCE.findall(pending.pop()):
                if token in seen or token not in self._graph.index.metadata:
                    continue
                seen.add(token)
                line = self._graph.index.metadata[token]
                if line.startswith(_COMPILE_UNIT, len(token) + 3):
                    units.append(token)
                    line = _UNIT_LISTS.sub("", line)  # they reach all debug info of the module
                if "@" in line:
                    line = _without_absent_symbols(line, symbols)
                nodes[int(token[1:])] = line
                pending.append(line)
        listed = [f"{_COMPILE_UNITS} = !{{{', '.join(units)}}}"] if units else []
        return self._named_metadata + listed + [nodes[number] for number in sorted(nodes)]


def _is_callable(signature: Signature) -> bool:
    if signature.result.startswith("amdgpu_") and not signature.result.startswith("amdgpu_gfx "):
        return False
    return not signature.is_kernel and not signature.parameters().endswith("...)")


def _anchor(callee: Signature, number: int, tail: bool) -> str:
    """The unknown operand bundle keeps LLVM from inlining the call or deleting it as dead."""
    parameters = callee.parameters()
    call = "tail call" if tail else "call"
    return (
        f"define available_externally {callee.result}@gcnsched.anchor.{number}{parameters} {{\n"
        f'  {call} {callee.result}{callee.token}{parameters} noinline [ "gcnsched"() ]\n'
        "  unreachable\n}"
    )


def _pointer_tables(symbols: list[Symbol], pinned: list[str]) -> list[str]:
    functions = [symbol for symbol in symbols if symbol.signature is not None]
    taken = [symbol.token for symbol in functions if symbol.address_taken]
    used = pinned + [symbol.token for symbol in functions if symbol.in_used_list]
    tables: list[str] = []
    if taken:
        tables.append(f"{_TAKEN} = internal addrspace(4) constant {_array(taken)}")
    if used:
        array = _array(list(dict.fromkeys(used)))
        tables.append(
            f'@llvm.compiler.used = appending addrspace(1) global {array}, section "llvm.metadata"'
        )
    return tables


def _array(tokens: list[str]) -> str:
    return f"[{len(tokens)} x ptr] [{', '.join(['ptr ' + token for token in tokens])}]"


def _without_absent_symbols(line: str, symbols: set[str]) -> str:
    """Puts null for each symbol that the cut lacks.

    A mention in metadata is no reason to carry it.
    """

    def keep_or_null(match: re.Match[str]) -> str:
        token = match.group()
        return token if token[0] == '"' or token in symbols else "null"

    return SYMBOL_OR_STRING.sub(keep_or_null, line)
