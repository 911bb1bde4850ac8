"""Runs the text of a machine function. It shares no code with gcnsched, not even a parser.

Moves, addresses and control flow are exact. Any other instruction yields a hash of its opcode
and inputs, so a single wrong input shows. Two threads run, each with its own memory. The first
is always active; a def leaves the second undefined (None) while EXEC masks it.
"""

import re
from collections import Counter
from typing import NamedTuple
from zlib import crc32

APERTURES = (1, 3, 5)  # the address space behind a flat address, by its upper 32 bits
_THREADS = (0, 1)
_TRIPS = 3
_REGISTER = re.compile(r"((?:[a-z-]+ )*)([%$]\w+)(?:\.(\w+))?(?::\w+)?")
_INSTRUCTION = re.compile(r"(?:(.*?) = )?((?:[a-z]+ )*)([A-Z]\w*) ?(.*?)(?: :: (.*))?")
_PHYSICAL = {
    "$scc": ("$scc", range(1)),
    "$m0": ("$m0", range(2)),
    "$vcc": ("$vcc", range(4)),
    "$vcc_hi": ("$vcc", range(2, 4)),
    "$exec": ("$exec", range(4)),
    "$exec_lo": ("$exec", range(2)),
}
_SPACES = {"GLOBAL": 1, "DS": 3, "SCRATCH": 5, "FLAT": 0}
_MOVES = ("COPY", "V_MOV_B32_e32", "S_MOV_B32", "S_MOV_B64")
_IGNORED = ("DBG_VALUE", "BUNDLE", "SCHED_", "}", "liveins:", "successors:")


class _Operand(NamedTuple):
    register: str
    halves: range
    vector: bool
    discards: bool


class _Instruction(NamedTuple):
    opcode: str
    defs: list
    sources: list  # operands and numbers
    traps: bool
    memory: str
    target: int | None


def run_mir(text, seed=0):
    """All that the module's only function lets the outside see; `seed` sets its inputs."""
    return _Machine(seed).run(_parse(text))


def differences(before, after):
    """Where `after` is not a run that `before` allows. An undefined value may become any."""
    if before.keys() != after.keys():
        return sorted(before.keys() ^ after.keys(), key=repr)
    return [key for key, value in before.items() if value not in (None, after[key])]


def _parse(text):
    body = re.split(r"^body:.*\n", text, flags=re.MULTILINE)[1].partition("\n...")[0]
    body = re.sub(r'&"[^"]*"', lambda string: str(crc32(string[0].encode())), body)
    classes = dict(re.findall(r"(%\w+)(?:\.\w+)?:(\w+)", body))
    blocks = []
    for line in map(str.strip, body.splitlines()):
        if line.startswith("bb."):
            blocks.append([])
        elif line and not line.startswith(_IGNORED):
            blocks[-1].append(_parse_instruction(line, classes))
    return blocks


def _parse_instruction(line, classes):
    left, flags, opcode, right, memory = _INSTRUCTION.fullmatch(line).groups("")
    defs, sources, target = [], [], None
    words = [f"def {word}" for word in left.split(", ") if word] + right.split(", ")
    for word in filter(None, words):
        if word.startswith("%bb."):
            target = int(word[4:])
        elif word.lstrip("-").isdigit():
            sources.append(int(word))
        elif word not in ("implicit $exec", "implicit $mode", "implicit $flat_scr"):
            roles, name, subregister = _REGISTER.fullmatch(word).groups("")
            roles = roles.split()
            operand = _parse_operand(name, subregister, classes, "undef" in roles)
            (defs if "def" in roles or "implicit-def" in roles else sources).append(operand)
    traps = opcode.startswith("V_FMAC") and "nofpexcept" not in flags
    return _Instruction(opcode, defs, sources, traps, memory, target)


def _parse_operand(name, subregister, classes, discards):
    if name in _PHYSICAL:
        return _Operand(*_PHYSICAL[name], vector=False, discards=False)
    words = [int(number) for number in re.findall(r"sub(\d+)", subregister)] or [0]
    if subregister.endswith(("lo16", "hi16")):
        first = 2 * words[0] + subregister.endswith("hi16")
        halves = range(first, first + 1)
    elif subregister:
        halves = range(2 * words[0], 2 * words[-1] + 2)
    else:
        halves = range(int(classes[name].split("_")[1]) // 16)
    return _Operand(name, halves, not classes[name].startswith("s"), discards)


def _mix(*numbers):
    return None if None in numbers else hash(numbers) >> 8 & 0xFFFF


class _Machine:
    def __init__(self, seed):
        self.seed = seed
        self.registers = {"$exec": {(0, half): 0xFFFF for half in range(4)}}
        self.memory = {}  # by thread, address space and byte address: 16 bits
        self.epoch = 0  # other waves rewrite all memory at each barrier
        self.events = 0
        self.seen = {}

    def run(self, blocks):
        visits, block = Counter(), 0
        while block < len(blocks):
            visits[block] += 1
            following = block + 1
            for instruction in blocks[block]:
                if instruction.target is None:
                    self.execute(instruction)
                    continue
                (condition,) = self.read(instruction.sources[0], 0)
                self.record("branch", [condition])
                loops = instruction.target <= block
                if visits[block] < _TRIPS if loops else (condition or 0) & 1:
                    following = instruction.target
            block = following
        return self.seen

    def active(self):
        return [thread for thread in _THREADS if self.registers["$exec"][0, 0] >> thread & 1]

    def read(self, source, thread):
        if isinstance(source, int):
            return [source >> shift & 0xFFFF for shift in range(0, 64, 16)]
        cells = self.registers.get(source.register, {})
        return [cells.get((thread if source.vector else 0, half)) for half in source.halves]

    def inputs(self, instruction, thread):
        return [half for source in instruction.sources for half in self.read(source, thread)]

    def record(self, event, values):
        self.events += 1
        self.seen[self.events, event] = 0
        self.seen |= {(self.events, event, at): value for at, value in enumerate(values)}

    def synchronise(self):
        self.epoch += 1
        self.seen |= {("memory", self.epoch, *cell): value for cell, value in self.memory.items()}
        self.memory = {}

    def execute(self, instruction):
        opcode, threads = instruction.opcode, self.active()
        clobbers_memory = opcode == "INLINEASM" and instruction.sources[1] & 1
        if clobbers_memory or opcode in ("S_BARRIER", "ATOMIC_FENCE", "S_SETPRIO", "S_ENDPGM"):
            readers = threads if opcode == "INLINEASM" else _THREADS
            self.record(opcode, [half for t in readers for half in self.inputs(instruction, t)])
            self.synchronise()
        if instruction.traps:
            self.seen["trap", self.epoch, _mix(*self.inputs(instruction, 0))] = 0
        if "volatile" in instruction.memory or "seq_cst" in instruction.memory:
            self.record(instruction.memory, [])
        if "seq_cst" in instruction.memory:
            self.synchronise()
        step = self.access if opcode.split("_")[0] in _SPACES else self.compute
        results = {thread: step(instruction, thread) for thread in threads}
        for number, operand in enumerate(instruction.defs):
            if operand.discards:
                self.registers.pop(operand.register, None)
            cells = self.registers.setdefault(operand.register, {})
            for thread in _THREADS if operand.vector else (0,):
                for at, half in enumerate(operand.halves):
                    cells[thread, half] = results[thread][number][at] if thread in threads else None

    def compute(self, instruction, thread):
        """The halves of each def."""
        inputs = self.inputs(instruction, thread)
        if instruction.opcode in _MOVES:
            return [inputs]
        digest = _mix(self.seed, crc32(instruction.opcode.encode()), *inputs)
        digest = None if instruction.opcode == "IMPLICIT_DEF" else digest
        return [
            [_mix(digest, number, at) for at in range(len(operand.halves))]
            for number, operand in enumerate(instruction.defs)
        ]

    def access(self, instruction, thread):
        space = _SPACES[instruction.opcode.split("_")[0]]
        *operands, offset, _ = instruction.sources
        base, *data = reversed(operands) if space == 5 else operands
        address = self.read(base, thread)
        if None in address or (space == 0 and address[2] >= len(APERTURES)):
            self.record("fault", [])
            return [[None] * len(operand.halves) for operand in instruction.defs]
        space = space or APERTURES[address[2]]
        size = len((data or instruction.defs)[0].halves)
        cells = [(thread, space, address[0] + offset + 2 * half) for half in range(size)]
        if data:
            self.memory |= dict(zip(cells, self.read(data[0], thread), strict=True))
            return []
        return [[self.memory.get(cell, _mix(self.seed, self.epoch, *cell)) for cell in cells]]
