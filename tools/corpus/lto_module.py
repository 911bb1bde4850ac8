"""Generate a module shaped like the result of link-time optimisation.

    python -m tools.corpus.lto_module OUT.ll [--functions 2000] [--seed 0] [--mcpu gfx90a]

Real kernels are inlined into leaves, so they say little about sharding. This has what they lack:
a deep core of shared callees, libraries on top of it, recursion, indirect calls, LDS in callees,
local and inlined functions, and hints set by the user. The same arguments give the same text.
"""

import itertools
import random
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

import click

_CORE_SHARE: Final = 0.2
_LIBRARY_SIZE: Final = 20
_KERNELS_PER_LIBRARY: Final = 5
_CALL_WINDOW: Final = 8  # callees are near their callers, which makes the chains deep
_LDS_LIBRARY_PERIOD: Final = 8
_INDIRECT_LIBRARY_PERIOD: Final = 10
_HANDLERS: Final = 4
_SHARED_LDS_WORDS: Final = (256, 1024, 96)
_WORKGROUP_SIZES: Final = (64, 256, 256, 512, 1024)
_USER_HINTS: Final = (
    '"amdgpu-memory-bound"="true"',
    '"amdgpu-memory-bound"="false" "amdgpu-wave-limiter"="false"',
)


@dataclass(eq=False)
class _Function:
    name: str
    kernel: bool = False
    linkage: str = ""
    attributes: list[str] = field(default_factory=list)
    callees: list["_Function"] = field(default_factory=list)
    lds: str | None = None
    calls_indirectly: bool = False

    @property
    def convention(self) -> str:
        return "fastcc " if self.linkage == "internal " else ""


def generate(functions: int = 2000, seed: int = 0, mcpu: str = "gfx90a", prefix: str = "") -> str:
    """IR that defines this many functions. `prefix` starts each name, so copies can be linked."""
    return _Generator(random.Random(seed), mcpu, prefix).module(functions)


class _Generator:
    def __init__(self, rng: random.Random, mcpu: str, prefix: str) -> None:
        self._rng = rng
        self._mcpu = mcpu
        self._prefix = prefix
        self._globals: list[str] = []
        self._shared_lds = [self._lds(f"shared{n}", w) for n, w in enumerate(_SHARED_LDS_WORDS)]

    def module(self, count: int) -> str:
        handlers = [_Function(f"{self._prefix}handler{n}") for n in range(_HANDLERS)]
        handlers[0].lds = self._shared_lds[0]
        core = self._helpers("core", max(int(count * _CORE_SHARE), 2), [])
        self._add_spine(core)
        functions = handlers + core
        libraries = 0
        while len(functions) < count:
            functions += self._library(libraries, min(_LIBRARY_SIZE, count - len(functions)), core)
            libraries += 1
        _export_uncalled(functions)
        self._rng.shuffle(functions)  # a linker leaves callers and callees in any order
        table = ", ".join(f"ptr @{handler.name}" for handler in handlers)
        lines = [
            'target triple = "amdgcn-amd-amdhsa"',
            *self._globals,
            f"@{self._prefix}handlers = addrspace(1) global [{_HANDLERS} x ptr] [{table}]",
            *map(self._definition, functions),
            "declare i32 @llvm.amdgcn.workitem.id.x()",
            "!llvm.module.flags = !{!0}",
            '!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}',
        ]
        return "\n".join(lines) + "\n"

    def _lds(self, name: str, words: int) -> str:
        token = f"@{self._prefix}{name}"
        self._globals.append(f"{token} = internal addrspace(3) global [{words} x float] poison")
        return token

    def _helpers(self, stem: str, count: int, below: list[_Function]) -> list[_Function]:
        rng = self._rng
        helpers: list[_Function] = []
        for number in range(count):
            helper = _Function(f"{self._prefix}{stem}_{number}")
            helper.linkage = rng.choice(["internal ", "internal ", "hidden ", "linkonce_odr "])
            near = helpers[-_CALL_WINDOW:]
            helper.callees = rng.sample(near, min(len(near), rng.choice([0, 1, 1, 2])))
            if below and rng.random() < 0.15:
                helper.callees.append(rng.choice(below))
            if not helper.callees and rng.random() < 0.2:
                helper.attributes.append("alwaysinline")
                helper.linkage = "hidden "
            elif rng.random() < 0.08:
                self._close_cycle(helper, helpers)
            elif rng.random() < 0.03:
                helper.attributes.append(rng.choice(_USER_HINTS))
            helpers.append(helper)
        return helpers

    def _add_spine(self, core: list[_Function]) -> None:
        """One chain of calls through the whole core, which every library gets to share.

        Only one: llc evaluates a function's register count once for each path through its callees.
        """
        chain = [f for f in core if not f.callees and not f.attributes]
        for callee, caller in itertools.pairwise(chain):
            caller.callees.append(callee)

    def _close_cycle(self, function: _Function, peers: list[_Function]) -> None:
        """Make the function, or one a few calls below it, call it back."""
        last = function
        for _ in range(self._rng.randrange(4)):
            onward = [f for f in last.callees if f in peers and "alwaysinline" not in f.attributes]
            if not onward:
                break
            last = onward[0]
        last.callees.append(function)

    def _library(self, number: int, count: int, core: list[_Function]) -> list[_Function]:
        rng = self._rng
        kernel_count = min(_KERNELS_PER_LIBRARY, count)
        helpers = self._helpers(f"lib{number}", count - kernel_count, core)
        tops = helpers[-4:]
        if tops and number % _LDS_LIBRARY_PERIOD == 0:
            tops[0].lds = rng.choice(self._shared_lds)
            tops[-1].lds = self._lds(f"lib{number}_lds", rng.randrange(64, 2048))
        if tops and number % _INDIRECT_LIBRARY_PERIOD == 1:
            tops[-1].calls_indirectly = True
        kernels = [
            _Function(f"{self._prefix}lib{number}_kernel{n}", kernel=True)
            for n in range(kernel_count)
        ]
        for position, kernel in enumerate(kernels):
            size = rng.choice(_WORKGROUP_SIZES)
            kernel.attributes.append(f'"amdgpu-flat-work-group-size"="1,{size}"')
            # The first two reach all that is special in the library, and the rest a part or none.
            kernel.callees = (
                tops if position < 2 else rng.sample(tops, min(len(tops), position % 3))
            )
            if rng.random() < 0.3:
                kernel.lds = self._lds(f"lib{number}_tile{position}", rng.randrange(64, 6000))
        return helpers + kernels

    def _definition(self, function: _Function) -> str:
        attributes = " ".join([*function.attributes, f'nounwind "target-cpu"="{self._mcpu}"'])
        body = _Body(self._rng)
        if function.kernel:
            head = f"amdgpu_kernel void @{function.name}(ptr addrspace(1) %p, float %x)"
            body.lines.append("%i = call i32 @llvm.amdgcn.workitem.id.x()")
        else:
            parameters = "ptr addrspace(1) %p, i32 %i, float %x"
            head = f"{function.linkage}{function.convention}float @{function.name}({parameters})"
        body.fill(function, f"@{self._prefix}handlers")
        return f"define {head} {attributes} {{\n  " + "\n  ".join(body.lines) + "\n}"


def _export_uncalled(functions: list[_Function]) -> None:
    """Makes visible each function that nothing calls.

    LTO leaves no dead local function, and llc would compile none. Callers come last.
    """
    called: set[_Function] = set()
    for function in reversed(functions):
        if function not in called and function.linkage == "internal ":
            function.linkage = "hidden "
        called.update(function.callees)


class _Body:
    """Loads, then calls while the loaded values are live, then arithmetic on them."""

    def __init__(self, rng: random.Random) -> None:
        self.lines: list[str] = []
        self._rng = rng

    def fill(self, function: _Function, handlers: str) -> None:
        loaded = self._loads(self._rng.choice([2, 6, 20] if function.kernel else [0, 1, 2, 5]))
        value = self._through_lds(function.lds) if function.lds else "%x"
        for callee in function.callees:
            call = self._rng.choice(["call", "tail call"])
            value = self._call(f"{call} {callee.convention}float @{callee.name}", value)
        if function.calls_indirectly:
            slot = self._value(f"getelementptr ptr, ptr addrspace(1) {handlers}, i32 %i")
            target = self._value(f"load ptr, ptr addrspace(1) {slot}")
            value = self._call(f"call float {target}", value)
        for operand in loaded + ["%x"] * self._rng.choice([1, 2, 12]):
            value = self._value(f"{self._rng.choice(['fadd', 'fmul'])} float {value}, {operand}")
        if function.kernel:
            self.lines += [f"store float {value}, ptr addrspace(1) %p", "ret void"]
        else:
            self.lines.append(f"ret float {value}")

    def _value(self, instruction: str) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def _call(self, callee: str, value: str) -> str:
        return self._value(f"{callee}(ptr addrspace(1) %p, i32 %i, float {value})")

    def _loads(self, count: int) -> list[str]:
        index = "%i"
        if count and self._rng.random() < 0.03:  # a gather, which the wave limiter looks for
            index = self._value("load i32, ptr addrspace(1) %p")
        base = self._value(f"getelementptr float, ptr addrspace(1) %p, i32 {index}")
        stride = 64 if self._rng.random() < 0.03 else self._rng.choice([1, 2, 8])
        addresses = [
            self._value(f"getelementptr float, ptr addrspace(1) {base}, i32 {n * stride}")
            for n in range(count)
        ]
        return [self._value(f"load float, ptr addrspace(1) {address}") for address in addresses]

    def _through_lds(self, variable: str) -> str:
        address = self._value(f"getelementptr float, ptr addrspace(3) {variable}, i32 %i")
        self.lines.append(f"store volatile float %x, ptr addrspace(3) {address}")
        return self._value(f"load volatile float, ptr addrspace(3) {variable}")


@click.command(help=__doc__)
@click.argument("out", type=Path)
@click.option("--functions", type=click.IntRange(10), default=2000)
@click.option("--seed", default=0)
@click.option("--mcpu", default="gfx90a")
@click.option("--prefix", default="")
def main(out: Path, functions: int, seed: int, mcpu: str, prefix: str) -> None:
    out.write_text(generate(functions, seed, mcpu, prefix))


if __name__ == "__main__":
    main()
