"""Changing one attribute of one function, to see what llc makes of it."""

import re
from typing import Final

from scheduler_core.ir.module import IrModule

_END_OF_ATTRIBUTES: Final = re.compile(
    r" #[0-9]+| (?=(?:section|partition|comdat|align|gc|prefix|prologue|personality)\b|!|$)"
)


def with_attribute(text: str, name: str, attribute: str, value: str | None) -> str:
    """Printed IR in which one function has a group of its own, with this attribute changed."""
    module = IrModule(text)
    function = module.function(name)
    assert function is not None
    header, start = function.text.header, function.signature_end
    place = _END_OF_ATTRIBUTES.search(header, start)
    assert place is not None
    old = module.attribute_groups.get(place[0].strip(), "")
    kept = re.sub(rf'"{attribute}"(="[^"]*")?', "", old)
    group = f"#{1 + max((int(each[1:]) for each in module.attribute_groups), default=0)}"
    lines = module.lines.copy()
    lines[function.text.line] = f"{header[: place.start()]} {group} {header[place.end() :]}{{"
    # LLVM refuses an empty group, so a removed attribute leaves a meaningless one behind.
    added = '"unused"' if value is None else f'"{attribute}"="{value}"'
    return "\n".join([*lines, f"attributes {group} = {{ {kept} {added} }}\n"])
