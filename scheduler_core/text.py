"""Code as text. IR, MIR and assembly may hold any byte, and each must come out as it went in."""

import re


def code_text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def code_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def readable(text: str) -> str:
    """Makes valid Unicode of a name or a message that is taken from code."""
    return code_bytes(text).decode(errors="replace")


def with_unix_line_ends(text: str) -> str:
    return re.sub(r"\r\r*\n?", "\n", text) if "\r" in text else text  # `in` is far quicker


def symbol_of(name: str) -> str:
    """A function's name in assembly. In IR, a leading byte 1 means "do not mangle"."""
    return name.removeprefix("\1")
