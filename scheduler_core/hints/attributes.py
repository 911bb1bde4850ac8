"""The two string attributes that carry the hints."""

import re
from typing import Final, final

from scheduler_core.ir.function import IrFunction
from scheduler_core.ir.lexer import skip_spaces, token_end
from scheduler_core.ir.module import IrModule
from scheduler_core.results import Hints

MEMORY_BOUND: Final = "amdgpu-memory-bound"
WAVE_LIMITER: Final = "amdgpu-wave-limiter"
_HINT: Final = re.compile(rf'\s*"(?:{MEMORY_BOUND}|{WAVE_LIMITER})"(?: *= *"[^"]*")?')
# What the grammar puts after a function's attributes.
_AFTER_ATTRIBUTES: Final = re.compile(
    r"(?:section|partition|comdat|align|gc|prefix|prologue|personality)\b|[!;]"
)


def given_hints(attributes: dict[str, str]) -> Hints:
    """The hints as a function's attributes state them."""
    return Hints(
        memory_bound=attributes.get(MEMORY_BOUND) == "true",
        wave_limiter=attributes.get(WAVE_LIMITER) == "true",
    )


def write_hints(ir_text: str, hints: dict[str, Hints]) -> str:
    """Give the named functions these hints. Those that already have them stay as they are."""
    module = IrModule(ir_text)
    writer = _Writer(module)
    for function in module.definitions():
        wanted = hints.get(function.name)
        if wanted is not None and _attribute_text(wanted) != _stated(function):
            writer.replace(function, _attribute_text(wanted))
    return writer.text() if writer.changed else ir_text


@final
class _Writer:
    """Groups are shared, so a function whose hints change moves to a new one."""

    def __init__(self, module: IrModule) -> None:
        self.changed = False
        self._module = module
        self._lines = module.lines.copy()
        self._new_groups: dict[str, str] = {}  # attributes to "#N"
        self._left: set[str] = set()
        numbers = [int(group[1:]) for group in module.attribute_groups if group[1:].isdecimal()]
        self._first_number = max(numbers, default=-1) + 1

    def replace(self, function: IrFunction, hints: str) -> None:
        header = function.text.header
        kept: list[str] = []
        grouped: list[str] = []
        position = skip_spaces(header, function.signature_end)
        while position < len(header) and not _AFTER_ATTRIBUTES.match(header, position):
            end = max(token_end(header, position), position + 1)
            token = header[position:end]
            if token.startswith("#"):
                self._left.add(token)
                grouped.append(_HINT.sub("", self._module.attribute_groups.get(token, "")))
            elif not _HINT.fullmatch(token):
                kept.append(token)
            position = skip_spaces(header, end)
        attributes = " ".join([*grouped, hints]).strip()
        if attributes:
            kept.append(self._group(attributes))
        rewritten = " ".join([header[: function.signature_end], *kept, header[position:]])
        self._replace_header(function, rewritten)

    def text(self) -> str:
        lines = self._lines
        for group in self._left:
            stale = _HINT.search(self._module.attribute_groups.get(group, "")) is not None
            if stale and not self._is_used(group):
                lines[self._module.attribute_lines[group]] = ""
        last = max(self._module.attribute_lines.values(), default=len(lines) - 1)
        for attributes, group in self._new_groups.items():
            lines[last] += f"\nattributes {group} = {{ {attributes} }}"
        return "\n".join(lines)

    def _group(self, attributes: str) -> str:
        number = self._first_number + len(self._new_groups)
        return self._new_groups.setdefault(attributes, f"#{number}")

    def _replace_header(self, function: IrFunction, header: str) -> None:
        first = function.text.line
        last = first + function.text.header.count("\n")
        rest = "\n".join(self._lines[first : last + 1])[len(function.text.header) :]
        # Blank lines in place of a long header keep the index of the others true.
        self._lines[first : last + 1] = [header + rest] + [""] * (last - first)
        self.changed = True

    def _is_used(self, group: str) -> bool:
        use = re.compile(rf"{group}\b")
        own = self._module.attribute_lines[group]
        for number, line in enumerate(self._lines):
            if number != own and group in line and use.search(line):
                return True
        return False


def _stated(function: IrFunction) -> str:
    return _attribute_text(given_hints(function.attributes))


def _attribute_text(hints: Hints) -> str:
    names = [MEMORY_BOUND] * hints.memory_bound + [WAVE_LIMITER] * hints.wave_limiter
    return " ".join([f'"{name}"="true"' for name in names])
