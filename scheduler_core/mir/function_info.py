"""Reads and sets the scalars of a document's `machineFunctionInfo`, in any YAML style.

No scalar shares its key with one in a nested mapping, so a key is found whatever its depth.
"""

import re
from typing import Final

from scheduler_core.mir.scalars import unquote_yaml

_HEADING: Final = "\nmachineFunctionInfo:"
_NEXT_SECTION: Final = re.compile(r"\n[^\s#{}]")
# A comment matches too, so that a key inside one is passed over.
_ENTRY: Final = re.compile(r"#.*|(\w+)['\"]?[ \t]*:([ \t]*)((?:[^\s,{}#]+(?:[ \t]+[^\s,{}#]+)*)?)")
_FIRST_CONTENT: Final = re.compile(r"(?:\s|#.*)*")


def info_field(text: str, key: str) -> str | None:
    entry = _find(text, key)
    return unquote_yaml(entry.group(3)) if entry else None


def with_fields(text: str, fields: dict[str, str]) -> str:
    """A function's document with these scalars set."""
    start, end = info_span(text)
    if start == 0:
        body = text.find("\nbody:")
        return with_fields(text[:body] + _HEADING + text[body:], fields)
    section = given = _HEADING + text[start:end]
    for key, value in fields.items():
        entry = _find(section, key)
        if entry is None:
            section = _with_new_entry(section, f"{key + ':':<16} {value}")
        else:
            padding = " " * max(16 - len(key), 1)
            section = section[: entry.start(2)] + padding + value + section[entry.end() :]
    if section == given:
        return text
    return "".join([text[:start], section[len(_HEADING) :], text[end:]])


def info_section(text: str) -> str:
    """`machineFunctionInfo` with its heading. Finding it is slow, so keep it for many look-ups."""
    start, end = info_span(text)
    return _HEADING + text[start:end]


def info_span(text: str) -> tuple[int, int]:
    """Where the entries of `machineFunctionInfo` start and end; empty if there is no heading."""
    heading = text.find(_HEADING)
    if heading < 0:
        return 0, 0
    start = heading + len(_HEADING)
    following = _NEXT_SECTION.search(text, start)
    return start, following.start() if following else len(text)


def _find(text: str, key: str) -> re.Match[str] | None:
    start, end = info_span(text)
    first = text.find(key, start, end)
    if first >= 0:
        for entry in _ENTRY.finditer(text, max(text.rfind("\n", start, first), start), end):
            if entry.group(1) == key:
                return entry
    return None


def _with_new_entry(text: str, entry: str) -> str:
    start, end = info_span(text)
    if text.find("\t", start, end) >= 0:  # llc takes a tab before a lone key, but not before two
        return _with_new_entry(text[:start] + text[start:end].expandtabs(2) + text[end:], entry)
    blank = _FIRST_CONTENT.match(text, start, end)
    first = blank.end() if blank else end
    if first == end:
        return f"{text[:end]}\n  {entry}{text[end:]}"
    if text[first] == "{":
        separator = "" if text[first + 1 : end].lstrip().startswith("}") else ","
        return f"{text[: first + 1]} {entry}{separator}{text[first + 1 :]}"
    indentation = text[text.rfind("\n", 0, first) : first]
    return text[:first] + entry + indentation + text[first:]
