"""Finding where the tokens of an instruction end. Each function stops at `end` at the latest."""

from typing import Final

from mypy_extensions import i64

SPACE: Final = 32
QUOTE: Final = 34
COMMA: Final = 44


def is_digit(code: i64) -> bool:
    return ord("0") <= code <= ord("9")


def is_lower(code: i64) -> bool:
    return ord("a") <= code <= ord("z")


def is_upper(code: i64) -> bool:
    return ord("A") <= code <= ord("Z")


def name_end(text: str, at: i64, end: i64) -> i64:
    """Where a run of letters, digits, `_` and `-` ends."""
    while at < end:
        code: i64 = ord(text[at])
        if not (is_lower(code | SPACE) or is_digit(code) or code == ord("_") or code == ord("-")):
            break
        at += 1
    return at


def group_end(text: str, at: i64, end: i64) -> i64:
    """Where the string or the parentheses that open at `at` end; -1 if they never close."""
    depth: i64 = 0
    quoted = False
    while at < end:
        code: i64 = ord(text[at])
        at += 1
        if code == QUOTE:
            quoted = not quoted
        elif not quoted and code == ord("("):
            depth += 1
        elif not quoted and code == ord(")"):
            depth -= 1
        if depth == 0 and not quoted:
            return at
    return -1


def operand_end(text: str, at: i64, end: i64) -> i64:
    """The next space or comma outside strings and parentheses; -1 if one is left open."""
    while 0 <= at < end:
        code: i64 = ord(text[at])
        if code in (SPACE, COMMA):
            break
        at = group_end(text, at, end) if code in (QUOTE, ord("(")) else at + 1
    return at


def skip_spaces(text: str, at: i64, end: i64) -> i64:
    while at < end and ord(text[at]) <= SPACE:
        at += 1
    return at


def decimal(text: str, at: i64, end: i64) -> i64:
    """The value of up to twelve digits that fill the span, or -1."""
    if not 0 < end - at <= 12:
        return -1
    value: i64 = 0
    for position in range(at, end):
        code: i64 = ord(text[position])
        if not is_digit(code):
            return -1
        value = 10 * value + code - ord("0")
    return value


def field_end(text: str, at: i64) -> i64:
    """The next comma that is outside strings, back quotes and parentheses."""
    end: i64 = len(text)
    while 0 <= at < end:
        code: i64 = ord(text[at])
        if code == COMMA:
            return at
        if code in (QUOTE, ord("(")):
            at = group_end(text, at, end)
        elif code == ord("`"):
            at = text.find("`", at + 1) + 1 or end
        else:
            at += 1
    return end


def split_commas(text: str) -> list[str]:
    parts: list[str] = []
    start: i64 = 0
    while start <= len(text):
        end = field_end(text, start)
        parts.append(text[start:end].strip())
        start = end + 1
    return parts
