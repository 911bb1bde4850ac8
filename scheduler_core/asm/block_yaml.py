"""Reads the YAML of a kernel's metadata, with every scalar as a string.

PyYAML takes half as long over the metadata as timing all the kernels does. So the block style that
LLVM prints is read here, and only a document with anything else in it goes to PyYAML.
"""

import re
from typing import Final, final

from mypy_extensions import i64

from scheduler_core.errors import InputError

_PLAIN: Final = r"[\w.$][\w.$()*@<>/-]*(?: [\w.$()*@<>/-]+)*"
_SCALAR: Final = rf"(?:{_PLAIN}|'[ -&(-~]*')"
_LINE: Final = re.compile(rf"( *)(- )?(?:({_SCALAR}):(?: +|$))?({_SCALAR}|\[\]|{{}})?", re.ASCII)
_DEEPEST: Final = 32


class _OtherStyle(Exception):
    """The document is not in the style that LLVM prints."""


@final
class _Line:
    def __init__(self, text: str) -> None:
        found = _LINE.fullmatch(text)
        if found is None or not (found[3] or (found[2] and found[4])):
            raise _OtherStyle
        self.indent: i64 = len(found[1])
        self.starts_item = found[2] is not None
        self.key: str = found[3] or ""
        self.value: str = found[4] or ""


@final
class _Parser:
    def __init__(self, lines: list[str]) -> None:
        # Most lines of metadata repeat, as all kernels have the same hidden arguments.
        known = {text: _Line(text) for text in set(lines)}
        self._lines = [known[text] for text in lines]
        self._at: i64 = 0

    def document(self) -> object:
        node = self._node(0)
        if self._at < len(self._lines):
            raise _OtherStyle
        return node

    def _node(self, outer_indent: i64) -> object:
        if self._at == len(self._lines) or outer_indent > 2 * _DEEPEST:
            raise _OtherStyle
        line = self._lines[self._at]
        if line.indent < outer_indent:
            raise _OtherStyle
        return self._sequence(line.indent) if line.starts_item else self._mapping(line.indent)

    def _sequence(self, indent: i64) -> list[object]:
        items: list[object] = []
        while self._goes_on(indent, starts_item=True):
            line = self._lines[self._at]
            if line.key:
                items.append(self._mapping(indent + 2))
            else:
                items.append(_value(line.value))
                self._at += 1
        return items

    def _mapping(self, indent: i64) -> dict[str, object]:
        entries: dict[str, object] = {}
        while not entries or self._goes_on(indent, starts_item=False):
            line = self._lines[self._at]
            self._at += 1
            value = _value(line.value) if line.value else self._node(indent + 1)
            entries[line.key.strip("'")] = value
        return entries

    def _goes_on(self, indent: i64, starts_item: bool) -> bool:
        if self._at == len(self._lines):
            return False
        line = self._lines[self._at]
        return line.indent == indent and line.starts_item == starts_item


def load_yaml(text: str) -> object:
    """Scalars stay strings, so that a kernel called `null` keeps its name. Raises InputError."""
    document = load_llvm_style(text)
    return document if document is not None else _load_any_style(text)


def load_llvm_style(text: str) -> object:
    """None for a document in any other style."""
    lines = text.rstrip("\n").split("\n")
    if lines[0] != "---" or lines[-1] != "...":
        return None
    try:
        return _Parser(lines[1:-1]).document()
    except _OtherStyle:
        return None


def _load_any_style(text: str) -> object:
    import yaml  # it is slow to load

    try:
        return yaml.load(text, yaml.CBaseLoader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"assembly with damaged metadata: {error}".partition("\n")[0]) from None


def _value(text: str) -> object:
    if text == "[]":
        return []
    return {} if text == "{}" else text.strip("'")
