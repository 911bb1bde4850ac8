"""The inputs that the benchmarks make for themselves."""

import re
import subprocess
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from random import Random
from typing import Final

from tools.corpus import lto_module
from tools.harness.modules import kernel_modules

GPU: Final = "gfx90a"
_DEFINED: Final = re.compile(r'^(?:define [^@\n]*)?@("[^"]*"|[-\w.$]+)(?=\(| = (?!external))', re.M)
_SYMBOL: Final = re.compile(r'([@$])("[^"]*"|[-\w.$]+)')
_BODY_START: Final = re.compile(r"^define .*\{\n(?:[-\w.]+:.*\n)?", re.MULTILINE)
_MODULE_FLAGS: Final = re.compile(r"^!llvm\.module\.flags = .*\n", re.MULTILINE)
_LTO_FUNCTIONS: Final = 200


def sample_of(corpus: Path, most: int = 20) -> list[Path]:
    """A fixed sample of its kernel modules, taken at even steps."""
    modules = kernel_modules([corpus])
    return modules[:: -(-len(modules) // most)]


def as_text(module: Path, *flags: str) -> str:
    return subprocess.check_output(["opt-22", "-S", *flags, module]).decode()


def write_bitcode(text: str, path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["opt-22", "-o", path], input=text.encode(), check=True)
    return path


def with_edits(text: str, period: int) -> str:
    """One function in every `period` gains an instruction."""
    numbers = count()

    def edit(start: re.Match[str]) -> str:
        added = '  call void asm sideeffect "s_nop 0", ""()\n'
        return start[0] + (added if next(numbers) % period == 0 else "")

    return _BODY_START.sub(edit, text)


def linked_copies(modules: Sequence[Path], copies: int, path: Path) -> Path:
    """One module with this many renamed copies of each, and as many LTO-style call graphs."""
    if path.exists():
        return path
    texts = [_MODULE_FLAGS.sub("", as_text(module)) for module in modules]
    parts = []
    for copy in range(copies):
        sources = [_renamed(text, f"c{copy}m{number}.") for number, text in enumerate(texts)]
        sources.append(lto_module.generate(_LTO_FUNCTIONS, copy, GPU, f"c{copy}."))
        parts += [
            write_bitcode(text, path.with_suffix("") / f"{copy}.{number}.bc")
            for number, text in enumerate(sources)
        ]
    linked = path.with_suffix("") / "linked.bc"
    subprocess.run(["llvm-link-22", "--suppress-warnings", *parts, "-o", linked], check=True)
    return linked.rename(path)


def one_region(size: int, seed: int) -> str:
    """MIR of one block of loads, arithmetic and stores, each reading recent results."""
    random = Random(size + seed)
    lines = ["%0:vreg_64_align2 = IMPLICIT_DEF", "%1:vgpr_32 = V_MOV_B32_e32 0, implicit $exec"]
    values = [1]
    for number in range(2, size):
        one, other = (random.choice(values[-reach:]) for reach in (8, 200))
        offset, kind = 4 * random.randrange(1000), random.random()
        if kind < 0.03:
            access = f"GLOBAL_STORE_DWORD %0, %{one}, {offset}, 0, implicit $exec"
            lines.append(f"{access} :: (store (s32), addrspace 1)")
            continue
        load = f"GLOBAL_LOAD_DWORD %0, {offset}, 0, implicit $exec :: (load (s32), addrspace 1)"
        add = f"V_ADD_U32_e32 %{one}, %{other}, implicit $exec"
        lines.append(f"%{number}:vgpr_32 = {load if kind < 0.15 else add}")
        values.append(number)
    body = "".join(f"    {line}\n" for line in [*lines, "S_ENDPGM 0"])
    return f"---\nname: region\ntracksRegLiveness: true\nbody: |\n  bb.0:\n{body}...\n"


def _renamed(text: str, prefix: str) -> str:
    defined = {name for name in _DEFINED.findall(text) if not name.startswith("llvm.")}

    def rename(symbol: re.Match[str]) -> str:
        name = symbol[2]
        return f'{symbol[1]}"{prefix}{name.strip(chr(34))}"' if name in defined else symbol[0]

    return _SYMBOL.sub(rename, text)
