"""The optimisation level that a module's own build generates code at, as far as its IR tells."""

import re
from typing import Final

from scheduler_core.ir.index import after_functions
from scheduler_core.opt_levels import OPT_LEVELS

_DEFAULT_LEVEL: Final = 3  # clang's for HIP, and Triton's
# -frecord-command-line, -grecord-command-line and -fembed-bitcode leave these.
_COMMAND_NODE: Final = re.compile(r"\n!llvm\.commandline = !\{(![0-9]+)")
_DEBUG_FLAGS: Final = re.compile(r'DICompileUnit\([^\n]*? flags: "([^"]*)"')
_EMBEDDED_COMMAND: Final = re.compile(r'\n@llvm\.cmdline = [^"\n]*"([^"]*)"')
_LEVEL: Final = re.compile(rf"(?:^| |\\00)-O({'|'.join(OPT_LEVELS)})(?= |\\00|$)")
_KERNEL_GROUP: Final = re.compile(r"\ndefine [^@\n]*amdgpu_kernel [^\n]*\) [^#\n]*(#[0-9]+)")


def opt_level_of(printed: str) -> int:
    for command in _recorded_commands(printed):
        if levels := _LEVEL.findall(command):
            return OPT_LEVELS[levels[-1]]
    return OPT_LEVELS["s"] if _is_for_size(printed) else _DEFAULT_LEVEL


def _recorded_commands(text: str) -> list[str]:
    variables, end = text[: text.find("\ndefine ") + 1], after_functions(text)
    node = _COMMAND_NODE.search(end)
    named = re.search(rf'\n{node[1]} = !\{{!"([^"]*)"', end) if node else None
    found = named, _DEBUG_FLAGS.search(end), _EMBEDDED_COMMAND.search(variables)
    return [each[1] for each in found if each]


def _is_for_size(text: str) -> bool:
    """Whether it was built with -Os or -Oz.

    -Os and -Oz mark every function. A cold one has the mark at any level, so ask a kernel.
    """
    kernel = _KERNEL_GROUP.search(text) if " optsize " in after_functions(text) else None
    return bool(kernel and re.search(rf'\nattributes {kernel[1]} = [^"\n]* optsize ', text))
