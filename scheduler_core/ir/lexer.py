"""Tokens of IR text. Brackets and quotes nest, so a whole type or argument list is one token."""

import re
from typing import Final

from mypy_extensions import i64

from scheduler_core.text import code_bytes

SPACE: Final = 32
QUOTE: Final = 34
COMMA: Final = 44
SEMICOLON: Final = 59
_ESCAPE: Final = re.compile(rb"\\([0-9A-Fa-f]{2}|\\)")
_STRING_ATTRIBUTE: Final = re.compile(r'"([^"]*)"(?: *= *"([^"]*)")?')


def char_at(text: str, position: i64) -> i64:
    """A character's code; the text goes on with spaces."""
    return ord(text[position]) if position < len(text) else SPACE


def skip_spaces(text: str, position: i64) -> i64:
    end: i64 = len(text)
    while position < end and ord(text[position]) <= SPACE:
        position += 1
    return position


def token_end(text: str, position: i64) -> i64:
    """The first space, comma or comment from `position` on that no bracket or quote encloses."""
    end: i64 = len(text)
    depth: i64 = 0
    while position < end:
        char: i64 = ord(text[position])
        if ord("a") <= char <= ord("z"):
            pass  # by far the most common
        elif char == QUOTE:
            position = text.find('"', position + 1)
            if position < 0:
                return end
        elif _opens(char):
            depth += 1
        elif _closes(char):
            depth -= 1
        elif depth <= 0 and _separates(char):
            break
        position += 1
    return position


def name_end(text: str, position: i64) -> i64:
    """The end of the name whose sigil (`%` or `@`) stands at `position`."""
    end: i64 = len(text)
    position += 1
    if char_at(text, position) == QUOTE:
        closing = text.find('"', position + 1)
        return closing + 1 if closing >= 0 else end
    while position < end and _in_name(ord(text[position])):
        position += 1
    return position


def split_fields(text: str, start: int = 0, attachments: bool = True) -> list[list[str]]:
    """The tokens between commas; no field is empty. Without `attachments`, stop at `, !name`."""
    fields: list[list[str]] = []
    tokens: list[str] = []
    position: i64 = start
    end: i64 = len(text)
    while position < end:
        char: i64 = ord(text[position])
        if char <= SPACE:
            position += 1
        elif char == COMMA:
            if tokens:
                fields.append(tokens)
                tokens = []
            position += 1
        elif char == SEMICOLON or (char == ord("!") and not attachments and not tokens):
            break
        else:
            stop = token_end(text, position)
            token = text[position:stop]
            if char == ord("a") and token.startswith("addrspace(") and tokens[-1:] == ["ptr"]:
                tokens[-1] = "ptr " + token
            else:
                tokens.append(token)
            position = stop
    if tokens:
        fields.append(tokens)
    return fields


def local_names(text: str, position: i64) -> list[str]:
    """Every `%name` from `position` on."""
    names: list[str] = []
    position = text.find("%", position)
    while position >= 0:
        end = name_end(text, position)
        names.append(text[position:end])
        position = text.find("%", end)
    return names


def symbol_name(token: str) -> str:
    r"""The name that a token spells: `@"a\20b"` is `a b`."""
    return unescape(token[2:-1]) if token.startswith('@"') else token[1:]


def unescape(text: str) -> str:
    if text.isascii() and "\\" not in text:
        return text
    return string_bytes(text).decode("utf-8", "replace")


def string_bytes(text: str) -> bytes:
    """The bytes of a string constant, given what stands between its quotes."""
    return _ESCAPE.sub(_escaped_byte, code_bytes(text))


def string_attributes(text: str) -> dict[str, str]:
    """The `"name"="value"` attributes in `text`; a lone `"name"` has an empty value."""
    return {name: unescape(value) for name, value in _STRING_ATTRIBUTE.findall(text)}


def integer_literal(token: str) -> int | None:
    """The value of an integer constant, or of a vector that repeats one."""
    first = char_at(token, 0)
    if first == ord("%"):
        return None
    if ord("0") <= first <= ord("9") or first == ord("-"):
        digits = token[1:] if first == ord("-") else token
        return int(token) if digits.isdecimal() else None
    if token.startswith("splat ("):
        return integer_literal(token[token.rfind(" ") + 1 : -1])
    if token in ("zeroinitializer", "false"):
        return 0
    return -1 if token == "true" else None


def _escaped_byte(match: re.Match[bytes]) -> bytes:
    code = match.group(1)
    return code if code == b"\\" else bytes([int(code, 16)])


def _opens(char: i64) -> bool:
    return char in (ord("("), ord("["), ord("{"), ord("<"))


def _closes(char: i64) -> bool:
    return char in (ord(")"), ord("]"), ord("}"), ord(">"))


def _separates(char: i64) -> bool:
    return char <= SPACE or char in (COMMA, SEMICOLON)


def _in_name(char: i64) -> bool:
    return (
        ord("0") <= char <= ord("9")
        or ord("a") <= char <= ord("z")
        or ord("A") <= char <= ord("Z")
        or char in (ord("."), ord("_"), ord("-"), ord("$"))
    )
