"""Finding where the tokens of an instruction end. Each function stops at `end` at the latest."""

from mypy_extensions import i64


def name_end(text: str, at: i64, end: i64) -> i64:
    """Past letters, digits, `_` and `-`."""
    while at < end:
        code = ord(text[at])
        if not (97 <= code <= 122 or 48 <= code <= 57 or 65 <= code <= 90 or code in (95, 45)):
            break
        at += 1
    return at


def group_end(text: str, at: i64, end: i64) -> i64:
    """Past the string or the parentheses that open at `at`; -1 if they never close."""
    depth: i64 = 0
    quoted = False
    while at < end:
        code = ord(text[at])
        at += 1
        if code == ord('"'):
            quoted = not quoted
        elif not quoted and code == ord("("):
            depth += 1
        elif not quoted and code == ord(")"):
            depth -= 1
        if depth == 0 and not quoted:
            return at
    return -1


def operand_end(text: str, at: i64, end: i64) -> i64:
    """Up to the next space or comma outside strings and parentheses; -1 if one is left open."""
    while 0 <= at < end:
        code = ord(text[at])
        if code in (32, 44):
            break
        at = group_end(text, at, end) if code in (34, 40) else at + 1
    return at


def skip_spaces(text: str, at: i64, end: i64) -> i64:
    while at < end and ord(text[at]) <= 32:
        at += 1
    return at


def split_commas(text: str) -> list[str]:
    """The parts between commas that are outside strings, back quotes and parentheses."""
    parts: list[str] = []
    start: i64 = 0
    at: i64 = 0
    end: i64 = len(text)
    while 0 <= at < end:
        code = ord(text[at])
        if code in (34, 40):
            at = group_end(text, at, end)
        elif code == ord("`"):
            closing = text.find("`", at + 1)
            at = closing + 1 if closing >= 0 else end
        else:
            if code == ord(","):
                parts.append(text[start:at].strip())
                start = at + 1
            at += 1
    parts.append(text[start:].strip())
    return parts
