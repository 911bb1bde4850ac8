"""The variables that a function keeps in scratch, as the `stack:` list of its MIR has them."""

import re
from typing import Final

from scheduler_core.analysis.findings import Place, StackObject
from scheduler_core.analysis.places import place_of
from scheduler_core.ir.lexer import integer_literal
from scheduler_core.ir.metadata import Metadata, string_value
from scheduler_core.mir.function import Function
from scheduler_core.results import Stack

_LIST: Final = re.compile(r"\nstack: *\n((?: .*\n)+)")
_FIELD: Final = re.compile(r"([-\w]+): *(?:'([^']*)'|([^,}\s]+))")


def stack_of(function: Function) -> Stack | None:
    sizes = [_size(fields) for fields in _objects(function)]
    if not sizes:
        return None
    return Stack(private_bytes=sum([size or 0 for size in sizes]), dynamic=None in sizes)


def stack_objects(function: Function, metadata: Metadata) -> list[StackObject]:
    """The largest first."""
    found = []
    for fields in _objects(function):
        variable = metadata.fields(fields.get("debug-info-variable", ""))
        name = string_value(variable.get("name", "")) or fields.get("name") or None
        place = _declared(variable, metadata) or _first_use(
            function, metadata, fields.get("id", "")
        )
        found.append(StackObject(name=name, bytes=_size(fields), place=place))
    return sorted(found, key=lambda each: -(each.bytes or 0))


def _objects(function: Function) -> list[dict[str, str]]:
    found = _LIST.search(function.document.key_text())
    entries = found[1].split(" - ")[1:] if found else []
    return [{key: one or other for key, one, other in _FIELD.findall(each)} for each in entries]


def _size(fields: dict[str, str]) -> int | None:
    is_variable = fields.get("type") == "variable-sized"
    return None if is_variable else integer_literal(fields.get("size", "")) or 0


def _declared(variable: dict[str, str], metadata: Metadata) -> Place | None:
    file, line = (
        metadata.fields(variable.get("file", "")),
        integer_literal(variable.get("line", "")),
    )
    if not (file and line):
        return None
    name, directory = (
        string_value(file.get("filename", "")),
        string_value(file.get("directory", "")),
    )
    return Place(file=name, directory=directory, line=line)


def _first_use(function: Function, metadata: Metadata, number: str) -> Place | None:
    reference = re.compile(rf"%stack\.{re.escape(number)}\b")
    for instruction in range(function.size()):
        if reference.search(function.line(instruction)):
            place = place_of(function, metadata, instruction)
            if place is not None:
                return place
    return None
