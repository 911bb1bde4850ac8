"""Changes the string attributes of functions in IR text, and leaves all else as it is."""

import re
from typing import Final

from scheduler_core.ir.function import IrFunction
from scheduler_core.ir.lexer import skip_spaces, token_end
from scheduler_core.ir.module import IrModule

_GROUP: Final = re.compile(r"#[0-9]+")
# What the grammar puts after a function's attributes.
_AFTER_ATTRIBUTES: Final = re.compile(
    r"(?:section|partition|comdat|align|gc|prefix|prologue|personality)\b|[!;]"
)


def with_attributes(text: str, changes: dict[str, dict[str, str | None]]) -> str:
    """Sets attributes of functions. `changes` is by function and attribute; None removes one.

    Groups are shared, so a function whose attributes change moves to a new group.
    """
    module = IrModule(text)
    numbers = [int(group[1:]) for group in module.attribute_groups if group[1:].isdecimal()]
    groups: dict[str, str] = {}  # the new ones: their attributes to "#N"
    edits: list[tuple[int, int, str]] = []
    left: set[str] = set()
    for function in module.definitions():
        wanted = changes.get(function.name, {})
        if any(function.attributes.get(name) != value for name, value in wanted.items()):
            inline, grouped, rest = _split_header(function, module.attribute_groups, list(wanted))
            grouped += [
                f'"{name}"="{value}"' for name, value in wanted.items() if value is not None
            ]
            if attributes := " ".join(grouped).strip():
                number = max(numbers, default=-1) + 1 + len(groups)
                inline.append(groups.setdefault(attributes, f"#{number}"))
            start = function.entity.start + function.signature_end
            edits.append((start, function.entity.header_end, " ".join(["", *inline, rest])))
            left.update(_GROUP.findall(function.header, function.signature_end))
    lines = [f"\nattributes {group} = {{ {attributes} }}" for attributes, group in groups.items()]
    text = module.index.spliced(edits) + "".join(lines)
    for group in left:
        if len(re.findall(rf"{group}\b", text)) == 1:  # or a reader would find the old value
            text = text.replace(module.index.attributes.get(group, ""), "", 1)
    return text


def _split_header(
    function: IrFunction, groups: dict[str, str], dropped: list[str]
) -> tuple[list[str], list[str], str]:
    """The attributes that it keeps in line and in groups, and the header's text after them."""
    header = function.header
    unwanted = re.compile(rf'\s*"(?:{"|".join(map(re.escape, dropped))})"(?: *= *"[^"]*")?')
    inline: list[str] = []
    grouped: list[str] = []
    position = skip_spaces(header, function.signature_end)
    while position < len(header) and not _AFTER_ATTRIBUTES.match(header, position):
        end = max(token_end(header, position), position + 1)
        token = header[position:end]
        if token.startswith("#"):
            grouped.append(unwanted.sub("", groups.get(token, "")))
        elif not unwanted.fullmatch(token):
            inline.append(token)
        position = skip_spaces(header, end)
    return inline, grouped, header[position:]
