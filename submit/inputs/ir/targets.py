"""Which machine a module is for, and making it agree with the one that the user asked for."""

import re
from collections.abc import Sequence
from typing import Final

from scheduler_core.errors import InputError
from scheduler_core.target.limits import DEFAULT_TRIPLE
from scheduler_core.target.processors import PROCESSORS, RELATIVES, subtarget

GENERIC_CPUS: Final = frozenset(("", "generic", "generic-hsa"))

_TRIPLE: Final = re.compile(r'^[ \t]*target\s+triple\s*=\s*"([^"]*)"', re.MULTILINE)
_VERSIONED_ARCH: Final = re.compile(r"amdgpu([0-9]+)(?:\.([0-9a-f]+))?")
_CPU: Final = re.compile(r'"target-cpu"="([^"]*)"')
_FEATURES: Final = re.compile(r' "target-features"="([^"]*)"')
_TRIPLE_WITHOUT_OS: Final = "amdgcn--"  # as with `llc -mtriple=amdgcn`
_SHADER: Final = re.compile(
    r"^[ \t]*define\b[^@;]*\bamdgpu_(?:[vlhegpc]s|cs_chain\w*|gfx\w*)\s", re.MULTILINE
)
_RDNA_MODES: Final = ("wavefrontsize32", "wavefrontsize64", "cumode")


def check_gpus(mcpus: Sequence[str]) -> None:
    for mcpu in mcpus:
        name = subtarget(mcpu).name
        if name != mcpu:
            raise InputError(f"--mcpu {mcpu}: give {name} alone; xnack and sramecc are in the IR")


def triple_of(text: str) -> str | None:
    found = _TRIPLE.search(text) if "triple" in text else None
    return found[1] if found and found[1] else None


def assumed_triple(ir: str) -> str:
    """The triple for a module that names none. LLVM refuses graphics shaders under HSA."""
    return _TRIPLE_WITHOUT_OS if _SHADER.search(ir) else DEFAULT_TRIPLE


def is_amdgpu(triple: str) -> bool:
    return triple.startswith(("amdgcn", "amdgpu"))


def gpu_in_triple(triple: str | None) -> str | None:
    """The GPU that a newer LLVM's triple names, as `amdgpu9.0a` does gfx90a."""
    found = _VERSIONED_ARCH.match(triple or "")
    if found is None:
        return None
    major, minor = found[1], found[2] or ""
    if len(minor) == 2:
        return f"gfx{major}{minor}"
    generic = "-".join(filter(None, [f"gfx{major}", minor, "generic"]))
    return generic if generic in (*PROCESSORS, *RELATIVES) else None


def cpus_in_attributes(text: str) -> set[str]:
    """The values of `target-cpu`. Some may be `GENERIC_CPUS`."""
    return set(_CPU.findall(text))


def without_generic_cpu(text: str, mcpu: str) -> str:
    """A target-cpu that names no GPU would still overrule -mcpu."""
    return _CPU.sub(
        lambda cpu: f'"target-cpu"="{mcpu}"' if cpu[1] in GENERIC_CPUS else cpu[0], text
    )


def retarget(text: str, old: Sequence[str], mcpu: str) -> str:
    """Rewrites the attributes for another GPU.

    LLVM obeys a function's attributes before -mcpu, and drops one whose features the GPU lacks. The
    features that Clang writes only restate the old GPU, apart from RDNA's choice of modes.
    """
    generations = [subtarget(name).generation if name in PROCESSORS else 0 for name in (*old, mcpu)]
    kept = _RDNA_MODES if min(generations) >= 10 else ()

    def modes_only(attribute: re.Match[str]) -> str:
        features = ",".join(f for f in attribute[1].split(",") if f[1:] in kept)
        return f' "target-features"="{features}"'

    return _FEATURES.sub(modes_only, _CPU.sub(f'"target-cpu"="{mcpu}"', text))
