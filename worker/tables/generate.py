"""Builds `dump.cpp` against an LLVM, and makes instruction tables of what it prints."""

import re
import shlex
import tempfile
from collections import defaultdict
from pathlib import Path

from scheduler_core.errors import InputError
from scheduler_core.target.table_format import OpcodeGroup, Tables, Timing
from worker.llvm.program import Program
from worker.plugin.build import compile_cxx, compile_flags, llvm_config
from worker.process.child_process import run_program

# Bits of TSFlags (SIDefines.h, which LLVM does not install), each with an opcode that has it.
TARGET_FLAGS = {
    "salu": (0, "S_ADD_I32"),
    "valu": (1, "V_ADD_U32_e32"),
    "trans": (16, "V_EXP_F32_e32"),
    "mubuf": (17, "BUFFER_LOAD_DWORD_OFFEN"),
    "mtbuf": (18, "TBUFFER_LOAD_FORMAT_X_OFFEN"),
    "smem": (19, "S_LOAD_DWORD_IMM"),
    "mimg": (20, "IMAGE_LOAD_V1_V1"),
    "vimage": (21, "IMAGE_LOAD_V1_V1_gfx12"),
    "vsample": (22, "IMAGE_SAMPLE_V1_V1_gfx12"),
    "export": (23, "EXP"),
    "flat": (24, "FLAT_LOAD_DWORD"),
    "ds": (25, "DS_READ_B32"),
    "global": (51, "GLOBAL_LOAD_DWORD"),
    "mai": (54, "V_MFMA_F32_32X32X8F16_e64"),
    "scratch": (56, "SCRATCH_LOAD_DWORD"),
    "wmma": (59, "V_WMMA_F32_16X16X16_F16_twoaddr_w32"),
    "swmmac": (63, "V_SWMMAC_F32_16X16X32_F16_w32_twoaddr"),
}
IMAGE_FLAGS = {"mimg", "vimage", "vsample"}
# Bits of a register class's TSFlags.
FILES = {4: "vgpr", 8: "agpr", 12: "av", 16: "sgpr"}
_LIST_PROCESSORS = {
    "llc": "-mtriple=amdgcn -mcpu=help",
    "clang": "--target=amdgcn-amd-amdhsa -nogpulib --print-supported-cpus",
}
_PROCESSOR = re.compile(r"(?:^\t|Select the )(\S+)(?:$| processor)", re.MULTILINE)
NUMBERED_REGISTER = re.compile(r"[SVA]GPR\d|TTMP\d")


def generate_tables(host: Program, workplace: Path | None = None) -> Tables:
    """Has an LLVM print its own tables of instructions.

    `host` is an llc or a clang, and `workplace` a folder for temporary files. Raises InputError.
    """
    flags = compile_flags(host)
    flags += shlex.split(llvm_config(host, "--ldflags", "--libs", "--system-libs"))
    folders = (flag.removeprefix("-L") for flag in flags.copy() if flag.startswith("-L"))
    flags += [f"-Wl,-rpath,{folder}" for folder in folders]  # they may be off the loader's path
    question = _LIST_PROCESSORS[host.kind].split()
    listing = run_program([*host.command, *question]).stderr
    processors = sorted(set(_PROCESSOR.findall(listing)))
    with tempfile.TemporaryDirectory(dir=workplace) as folder:
        program = Path(folder) / "dump"
        compile_cxx(host, Path(__file__).with_name("dump.cpp"), flags, program)
        # The first processor is the one on which operand layouts are sampled.
        done = run_program([*host.start(program), "gfx90a", *processors])
    if done.status != 0:
        raise InputError(f"reading the tables of LLVM {host.number} ended with {done.status}")
    return build_tables([line.split() for line in done.stdout.splitlines()], host.number)


def opcode_flags(lines: list[list[str]]) -> dict[str, tuple[str, ...]]:
    """The flags of every opcode that can occur in MIR after instruction selection."""
    found = {}
    for _, name, bits, *generic in (line for line in lines if line[0] == "opcode"):
        target = {flag for flag, (bit, _) in TARGET_FLAGS.items() if int(bits) >> bit & 1}
        if "isPreISelOpcode" not in generic and ("isPseudo" in generic or target & IMAGE_FLAGS):
            found[name] = tuple(sorted(target.union(generic) - {"isPseudo"}))
    for flag, (_, witness) in TARGET_FLAGS.items():
        if flag not in found.get(witness, ()) or (
            flag in found["S_ENDPGM"] + found["COPY"] and flag != "salu"
        ):
            raise InputError(f"TSFlags has changed: {witness} does not show the bit for {flag}")
    return found


def timing_of(fields: list[str]) -> Timing:
    if not fields:
        return Timing(latency=1, slots=1, read_advance=0, resource=0, release_at_cycle=0)
    uses = [
        (int(resource), int(release_at_cycle))
        for resource, release_at_cycle in (use.split(":") for use in fields[3:])
    ]
    resource, release_at_cycle = max(uses, key=lambda use: (use[1], use[0]), default=(0, 0))
    latency, slots, read_advance = map(int, fields[:3])
    return Timing(
        latency=latency,
        slots=slots,
        read_advance=read_advance,
        resource=resource,
        release_at_cycle=release_at_cycle,
    )


def build_tables(lines: list[list[str]], version: str) -> Tables:
    flags = opcode_flags(lines)
    addresses = {line[1]: tuple(map(int, line[2:])) for line in lines if line[0] == "address"}
    for name, (offset, *_) in addresses.items():
        if "smem" in flags.get(name, ()):  # LLVM's answer leaves out the offset register
            addresses[name] = (offset, *range(1, offset))

    models: dict[str, dict[str, Timing]] = {}
    model_of = {}
    for kind, name, *fields in lines:
        if kind == "processor":
            model_of[name] = fields[0]
            timings = models.setdefault(fields[0], {})
        elif kind == "timing":
            timings[name] = timing_of(fields)

    groups = defaultdict(list)
    for name in [*flags, *(name for name in models["gfx90a"] if "/" in name)]:
        timing = tuple(model.get(name) or timing_of([]) for model in models.values())
        groups[flags[name.partition("/")[0]], addresses.get(name, ()), timing].append(name)

    def rows(kind: str) -> list[list[str]]:
        return [line[1:] for line in lines if line[0] == kind]

    return Tables(
        llvm_version=version,
        models={name: list(models).index(model) for name, model in model_of.items()},
        opcodes=[OpcodeGroup(" ".join(names), *key) for key, names in groups.items()],
        classes={
            name.lower(): (FILES[int(bits) & 28], int(size))
            for name, size, bits in rows("class")
            if int(bits) & 28 in FILES
        },
        subregisters={name: (int(at), int(size)) for name, at, size in rows("subregister")},
        special_registers={
            name.lower(): tuple(map(int, units))
            for name, *units in rows("register")
            if not NUMBERED_REGISTER.match(name)
        },
    )
