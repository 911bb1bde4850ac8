"""An index of IR text. Building it looks only at the start of each line.

It reads what LLVM prints, and the looser layout of hand-written MIR files. It is not a verifier:
llc has accepted, or will judge, the text.
"""

import re
from typing import Final, final

from scheduler_core.errors import InputError
from scheduler_core.ir.function import FunctionText, IrFunction
from scheduler_core.ir.instructions import parse_operand
from scheduler_core.ir.layout import FLAT, DataLayout
from scheduler_core.ir.lexer import (
    SEMICOLON,
    name_end,
    skip_spaces,
    split_fields,
    symbol_name,
    token_end,
)
from scheduler_core.ir.metadata import Metadata
from scheduler_core.ir.types import NO_TYPE, UNSIZED, TypeTable

_TARGET: Final = re.compile(r'target +(triple|datalayout) *= *"([^"]*)"')
_ADDRESS_SPACE: Final = re.compile(r"addrspace\(([0-9]+)\)")
_TOP_LEVEL: Final = ("define ", "declare ", "attributes ", "!", "@")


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
        self.lines = text.split("\n")
        self.attribute_groups: dict[str, str] = {}  # "#0" to the text between its braces
        self.attribute_lines: dict[str, int] = {}
        self.metadata = Metadata()
        self._target: dict[str, str] = {}
        self._named_types: dict[str, str] = {}
        self._function_texts: dict[str, FunctionText] = {}
        self._functions: dict[str, IrFunction] = {}
        self._variable_texts: dict[str, str] = {}
        self._variables: dict[str, GlobalVariable] = {}
        number = 0
        while number < len(self.lines):
            number = self._index(number)
        self.triple = self._target.get("triple", "")
        self.layout = DataLayout(self._target.get("datalayout", ""))
        self.types = TypeTable(self.layout, self._named_types)

    def definitions(self) -> list[IrFunction]:
        """The functions that have a body, in the module's order."""
        functions = [self.function(name) for name in self._function_texts if self.defines(name)]
        return [function for function in functions if function is not None]

    def defines(self, name: str) -> bool:
        text = self._function_texts.get(name)
        return text is not None and text.body is not None

    def function(self, name: str) -> IrFunction | None:
        """`name` is the symbol without `@` or quotes, as MIR's `name:` has it."""
        function = self._functions.get(name)
        if function is None and name in self._function_texts:
            text = self._function_texts[name]
            function = IrFunction(name, text, self.attribute_groups, self.types)
            self._functions[name] = function
        return function

    def variable(self, name: str) -> GlobalVariable | None:
        variable = self._variables.get(name)
        if variable is None and name in self._variable_texts:
            variable = GlobalVariable(self._variable_texts[name], self.types)
            self._variables[name] = variable
        return variable

    def _index(self, number: int) -> int:
        """Note the entity that starts on this line, and return the line after it."""
        line = self.lines[number].lstrip()
        if not line or line.startswith(";"):
            return number + 1
        if line.startswith("!"):
            self.metadata.define(line)
        elif line.startswith("define "):
            return self._index_definition(number)
        elif line.startswith("declare "):
            self._add_function(FunctionText(self.lines[number], number, None))
        elif line.startswith("@"):
            end = name_end(line, 0)
            self._variable_texts[symbol_name(line[:end])] = line[line.find("=", end) + 1 :]
        elif line.startswith("%"):
            end = name_end(line, 0)
            start = skip_spaces(line, line.find("type", end) + len("type"))
            self._named_types[line[:end]] = line[start : token_end(line, start)]
        elif line.startswith("attributes "):
            group = line[len("attributes ") : line.find("=")].strip()
            self.attribute_groups[group] = line[line.find("{") + 1 : line.rfind("}")].strip()
            self.attribute_lines[group] = number
        elif match := _TARGET.match(line):
            self._target[match.group(1)] = match.group(2)
        return number + 1

    def _index_definition(self, first: int) -> int:
        header = self.lines[first]
        number = first + 1
        while (brace := _body_start(header)) < 0:
            if number == len(self.lines):
                raise InputError(f"the IR ends inside the function header on its line {first + 1}")
            header += "\n" + self.lines[number]
            number += 1
        rest = header[brace + 1 :]
        end = number if rest.rstrip().endswith("}") else self._body_end(number, first)
        body = self.lines[number:end]
        if rest.strip():
            body.insert(0, rest)
        self._add_function(FunctionText(header[:brace], first, body))
        return end

    def _body_end(self, start: int, first: int) -> int:
        lines = self.lines
        for number in range(start, len(lines)):
            line = lines[number]
            position = skip_spaces(line, 0)
            if position < len(line):
                char = ord(line[position])
                if char == ord("}") or (position == 0 and line.startswith(_TOP_LEVEL)):
                    return number
        if not "".join(lines[start:]).rstrip().endswith("}"):
            raise InputError(f"the IR ends inside the function that starts on its line {first + 1}")
        return len(lines)

    def _add_function(self, text: FunctionText) -> None:
        start = text.header.find("@")
        if start < 0:
            raise InputError(f"the function on line {text.line + 1} of the IR has no name")
        symbol = text.header[start : name_end(text.header, start)]
        self._function_texts[symbol_name(symbol)] = text


def _body_start(header: str) -> int:
    """The brace after the signature; -1 if the header goes on in the next line."""
    position = header.find("@")
    if position < 0:
        return -1
    position = name_end(header, position)
    while position < len(header):
        char = ord(header[position])
        if char == ord("{"):
            return position
        if char == SEMICOLON:
            position = header.find("\n", position)
            if position < 0:
                return -1
        end = max(token_end(header, position), position + 1)
        if header.endswith("{", position, end):  # written without a space before it
            return end - 1
        position = skip_spaces(header, end)
    return -1
