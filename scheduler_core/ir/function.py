"""A defined or declared function: its header at once, its parameters and body on demand."""

from typing import Final, final

from scheduler_core.ir.body import Body
from scheduler_core.ir.index import Global, IrIndex
from scheduler_core.ir.lexer import name_end, split_fields, string_attributes, token_end
from scheduler_core.ir.types import NO_TYPE, IrType, TypeTable
from scheduler_core.target.conventions import ENTRY_POINTS, KERNELS

# Words whose quoted operand would otherwise pass for an attribute.
_STRING_PROPERTIES: Final = ("section", "partition", "gc")


@final
class Parameter:
    def __init__(self, name: str, type: IrType, attributes: list[str]) -> None:
        self.name = name
        self.type = type
        self.attributes = attributes


@final
class IrFunction:
    def __init__(
        self, index: IrIndex, entity: Global, groups: dict[str, str], types: TypeTable
    ) -> None:
        self.header = header = index.header_of(entity)
        symbol = header.find("@")
        opening = name_end(header, symbol)
        closing = token_end(header, opening)
        leading = header[:symbol].split()
        self.name = entity.name
        self.entity = entity
        self.is_defined = entity.has_body
        self.is_local = "internal" in leading or "private" in leading
        self.calling_convention = _calling_convention(leading)
        self.is_entry = self.calling_convention in ENTRY_POINTS
        self.is_kernel = self.calling_convention in KERNELS
        self.signature_end = closing
        self.attributes = _attributes(header[closing:], groups)
        self._index = index
        self._types = types
        self._parameter_text = header[opening + 1 : closing - 1]
        self._parameters: list[Parameter] | None = None
        self._body: Body | None = None

    def parameters(self) -> list[Parameter]:
        if self._parameters is None:
            self._parameters = []
            unnamed = 0
            for tokens in split_fields(self._parameter_text):
                name = tokens[-1] if len(tokens) > 1 and tokens[-1][0] == "%" else f"%{unnamed}"
                if name[1:].isdecimal():
                    unnamed = int(name[1:]) + 1
                type = self._types.parse(tokens[0]) or NO_TYPE
                self._parameters.append(Parameter(name, type, tokens[1:]))
        return self._parameters

    def body_text(self) -> str:
        """What stands between its braces."""
        inside = self._index.text[self.entity.header_end + 1 : self.entity.end]
        return inside.rstrip().removesuffix("}")

    def body(self) -> Body:
        if self._body is None:
            self._body = Body(self.body_text().split("\n"), self._types)
        return self._body


def _calling_convention(leading: list[str]) -> str:
    for word in leading:
        if word.startswith(("amdgpu_", "spir_")) or word.endswith("cc"):
            return word
    return "ccc"


def _attributes(trailer: str, groups: dict[str, str]) -> dict[str, str]:
    attributes: dict[str, str] = {}
    previous = ""
    for tokens in split_fields(trailer):
        for token in tokens:
            if token.startswith("#"):
                attributes.update(string_attributes(groups.get(token, "")))
            elif token.startswith('"') and previous not in _STRING_PROPERTIES:
                attributes.update(string_attributes(token))
            previous = token
    return attributes
