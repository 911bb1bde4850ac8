"""Numbered metadata nodes, kept as text until somebody asks for one."""

from collections.abc import Iterable
from typing import final

from scheduler_core.ir.lexer import split_fields, token_end, unescape


@final
class Metadata:
    def __init__(self, lines: dict[str, str], outer: "Metadata | None" = None) -> None:
        """`lines` has each node's `!N = ...` by its `!N`."""
        self._lines = lines
        self._outer = outer

    def extended(self, definitions: Iterable[str]) -> "Metadata":
        """These nodes and one function's `machineMetadataNodes`, without their YAML quotes."""
        return Metadata({line.partition(" =")[0]: line for line in definitions}, self)

    def text(self, number: int) -> str:
        """A node's `!{...}` or `!DIKind(...)`; empty if there is no such node."""
        line = self._lines.get(f"!{number}")
        if line is None:
            return self._outer.text(number) if self._outer is not None else ""
        start = line.find("!", 1)
        return line[start : token_end(line, start)] if start >= 0 else ""

    def elements(self, number: int) -> list[str]:
        """The members of a `!{...}` node without their types: `!3`, `!"int"` or `8`."""
        text = self.text(number)
        if not text.startswith("!{"):
            return []
        return [tokens[-1] for tokens in split_fields(text[2:-1])]

    def fields(self, reference: str) -> dict[str, str]:
        """The fields of a debug node, given as `!N` or written out."""
        number = node_number(reference)
        text = self.text(number) if number >= 0 else reference
        opening = text.find("(")
        if opening < 0:
            return {}
        fields = split_fields(text[opening + 1 : text.rfind(")")])
        return {tokens[0].rstrip(":"): tokens[-1] for tokens in fields if len(tokens) > 1}


def node_number(reference: str) -> int:
    """N for `!N`, and -1 for anything else."""
    digits = reference[1:]
    return int(digits) if reference.startswith("!") and digits.isdecimal() else -1


def string_value(token: str) -> str:
    """The text of `"a"` or `!"a"`; empty for anything else."""
    return unescape(token[token.find('"') + 1 : -1]) if token.endswith('"') else ""
