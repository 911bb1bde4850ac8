"""A module's functions, variables, types and metadata, each parsed when it is first asked for."""

import re
from typing import Final, final

from scheduler_core.ir.function import IrFunction
from scheduler_core.ir.index import IrIndex
from scheduler_core.ir.instructions import parse_operand
from scheduler_core.ir.layout import FLAT, DataLayout
from scheduler_core.ir.lexer import (
    skip_spaces,
    split_fields,
    token_end,
)
from scheduler_core.ir.metadata import Metadata
from scheduler_core.ir.types import NO_TYPE, UNSIZED, TypeTable

_TARGET: Final = re.compile(r'target +(triple|datalayout) *= *"([^"]*)"')
_ADDRESS_SPACE: Final = re.compile(r"addrspace\(([0-9]+)\)")


@final
class GlobalVariable:
    """A variable, or an alias if `aliasee` is not empty."""

    def __init__(self, definition: str, types: TypeTable) -> None:
        fields = split_fields(definition)
        tokens = fields[0] if fields else []
        self.address_space = FLAT
        self.aliasee = ""
        value_type = NO_TYPE
        for position in range(len(tokens) - 1):
            if match := _ADDRESS_SPACE.fullmatch(tokens[position]):
                self.address_space = int(match.group(1))
            elif tokens[position] in ("global", "constant"):
                value_type = types.parse(tokens[position + 1]) or NO_TYPE
            elif tokens[position] == "alias" and len(fields) > 1:
                typed = fields[1] if types.parse(fields[1][0]) else ["ptr", *fields[1]]
                aliasee = parse_operand(typed, types)
                self.aliasee = aliasee.value
                self.address_space = aliasee.type.address_space
        self.size = value_type.size if value_type.kind != UNSIZED else None


@final
class IrModule:
    def __init__(self, text: str) -> None:
        self.index = index = IrIndex(text)
        self.attribute_groups = {  # "#0" to the text between its braces
            group: line[line.find("{") + 1 : line.rfind("}")].strip()
            for group, line in index.attributes.items()
        }
        self.metadata = Metadata(index.metadata)
        target = dict(_TARGET.findall("\n".join(index.preamble)))
        self.triple: str = target.get("triple", "")
        self.layout = DataLayout(target.get("datalayout", ""))
        named_types = {token: _type_in(line, len(token)) for token, line in index.types.items()}
        self.types = TypeTable(self.layout, named_types)
        self._globals = {entity.name: entity for entity in index.globals}
        self._functions: dict[str, IrFunction] = {}
        self._variables: dict[str, GlobalVariable] = {}

    def definitions(self) -> list[IrFunction]:
        """The functions that have a body, in the module's order."""
        functions = [self.function(name) for name in self._globals if self.defines(name)]
        return [function for function in functions if function is not None]

    def defines(self, name: str) -> bool:
        return name in self._globals and self._globals[name].has_body

    def function(self, name: str) -> IrFunction | None:
        """The function of this name, which has no `@` or quotes, as in MIR's `name:`."""
        entity = self._globals.get(name)
        if name not in self._functions and entity is not None and entity.is_function:
            self._functions[name] = IrFunction(
                self.index, entity, self.attribute_groups, self.types
            )
        return self._functions.get(name)

    def variable(self, name: str) -> GlobalVariable | None:
        entity = self._globals.get(name)
        if name not in self._variables and entity is not None and not entity.is_function:
            definition = self.index.text_of(entity)[len(entity.token) :].partition("=")[2]
            self._variables[name] = GlobalVariable(definition, self.types)
        return self._variables.get(name)


def _type_in(definition: str, name_length: int) -> str:
    start = skip_spaces(definition, definition.find("type", name_length) + len("type"))
    return definition[start : token_end(definition, start)]
