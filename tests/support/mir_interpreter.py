"""Runs the text of a machine function. It shares no code with gcnsched, not even a parser.

Moves, addresses, lane masks and control flow are exact. Any other instruction yields a hash of
its opcode and inputs, so a single wrong input shows. Four threads run in one wave, each with its
own memory. A def leaves a masked thread's register alone where control flow has masked it. Where
a plain move to EXEC has, LLVM promises nothing, and the value becomes undefined (None).
"""

import re
from collections import Counter
from operator import and_, or_
from typing import NamedTuple
from zlib import crc32

APERTURES = (1, 3, 5)  # the address space behind a flat address, by its upper 32 bits
_THREADS = (0, 1, 2, 3)
_TRIPS = 3
_REGISTER = re.compile(r"((?:[a-z-]+ )*)([%$]\w+)(?:\.(\w+))?(?::\w+)?(?:\(tied-def \d+\))?")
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
_MOVES = ("COPY", "V_MOV_B32_e32", "S_MOV_B32", "S_MOV_B64", "S_MOV_B64_term")
_MASK_LOGIC = {"S_AND_B64": and_, "S_OR_B64": or_, "S_ANDN2_B64_term": lambda a, b: a & ~b}
_CARRY_READERS = ("V_ADDC_U32_e64", "V_CNDMASK_B32_e64", "V_CNDMASK_B32_e32")
_NEIGHBOURS = {"V_MOV_B32_dpp": 1, "V_PERMLANE64_B32": 2, "DS_BPERMUTE_FI_B32": 3}  # as XOR masks
_CONVERGENT = 32
_AMBIENT = ("implicit $exec", "implicit $mode", "implicit $flat_scr", "implicit undef $m0")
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
    if before.keys() != after.keys() and "undefined" not in before:
        return sorted(before.keys() ^ after.keys(), key=repr)
    return [key for key, value in before.items() if value not in (None, after.get(key))]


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
        elif word not in _AMBIENT:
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
        self.block = 0
        self.switched_off = set()  # the threads that a plain move to EXEC has masked
        self.seen = {}

    def run(self, blocks):
        visits = Counter()
        while self.block < len(blocks):
            visits[self.block] += 1
            following = self.block + 1
            for instruction in blocks[self.block]:
                condition = 0 if instruction.target is None else self.condition(instruction)
                if instruction.target is None:
                    self.execute(instruction)
                if condition is None or self.registers["$exec"][0, 0] is None:
                    return self.seen | {"undefined": None}  # from here, anything may happen
                if instruction.target is not None:
                    self.record("branch", [condition])
                    loops = instruction.target <= self.block
                    wanted = condition or (loops and instruction.opcode == "S_CBRANCH_SCC1")
                    if wanted and not (loops and visits[self.block] >= _TRIPS):
                        following = instruction.target
            self.block = following
        return self.seen

    def condition(self, branch):
        if branch.opcode.startswith("S_CBRANCH_EXEC"):
            return bool(self.active()) == branch.opcode.endswith("NZ")
        (scc,) = self.read(branch.sources[0], 0) if branch.sources else [1]
        return None if scc is None else scc & 1

    def active(self):
        return [thread for thread in _THREADS if self.registers["$exec"][0, 0] >> thread & 1]

    def read(self, source, thread):
        if isinstance(source, int):
            return [source >> shift & 0xFFFF for shift in range(0, 64, 16)]
        cells = self.registers.get(source.register, {})
        return [cells.get((thread if source.vector else 0, half)) for half in source.halves]

    def inputs(self, instruction, thread):
        """What the instruction sees on behalf of one thread."""
        opcode = instruction.opcode
        if opcode == "INLINEASM" and instruction.sources[1] & _CONVERGENT:
            threads = _THREADS
        else:
            threads = [thread ^ _NEIGHBOURS.get(opcode, 0)]
        values = [self.read(source, each) for each in threads for source in instruction.sources]
        if opcode in _CARRY_READERS:
            at = max(n for n, each in enumerate(instruction.sources) if not isinstance(each, int))
            values[at] = [values[at][0] and values[at][0] >> thread & 1]
        return [half for value in values for half in value]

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
            self.seen["trap", self.epoch, instruction.defs[0][:2]] = 0
        if "volatile" in instruction.memory or "seq_cst" in instruction.memory:
            self.record(instruction.memory, [])
        if "seq_cst" in instruction.memory:
            self.synchronise()
        is_access = opcode.split("_")[0] in _SPACES and opcode not in _NEIGHBOURS
        step = self.access if is_access else self.compute
        results = {thread: step(instruction, thread) for thread in threads}
        scalars = [
            None if operand.vector else self.scalar_result(instruction, number, results)
            for number, operand in enumerate(instruction.defs)
        ]
        for number, operand in enumerate(instruction.defs):
            if operand.vector:
                values = {thread: [None] * len(operand.halves) for thread in self.switched_off}
                self.write(operand, values | {t: result[number] for t, result in results.items()})
            else:
                self.write(operand, {0: scalars[number]})
        if opcode in ("S_MOV_B32", "S_MOV_B64") and instruction.defs[0].register == "$exec":
            self.switched_off = set(_THREADS) - set(self.active())

    def write(self, operand, values):
        cells = self.registers.setdefault(operand.register, {})
        if operand.discards:
            for cell in [cell for cell in cells if cell[0] in values]:
                del cells[cell]
        for thread, halves in values.items():
            cells |= {(thread, half): halves[at] for at, half in enumerate(operand.halves)}

    def scalar_result(self, instruction, number, results):
        opcode, sources = instruction.opcode, instruction.sources
        if opcode == "V_READLANE_B32":
            return self.read(sources[0], sources[1])
        if opcode == "V_READFIRSTLANE_B32":
            return self.read(sources[0], min(results, default=0))
        if opcode.startswith("S_GETPC"):
            return [self.block, self.events, 0, 0]
        if opcode.startswith("V_"):  # a lane mask, with a zero for each masked thread
            bits = {thread: result[number][0] for thread, result in results.items()}
            defined = None not in bits.values()
            return [sum((bit & 1) << t for t, bit in bits.items()) if defined else None, 0, 0, 0]
        if opcode in _MASK_LOGIC and number == 0:
            pairs = zip(*(self.read(source, 0) for source in sources), strict=True)
            return [None if None in pair else _MASK_LOGIC[opcode](*pair) for pair in pairs]
        return self.compute(instruction, 0)[number]

    def compute(self, instruction, thread):
        """The halves of each def."""
        opcode, inputs = instruction.opcode, self.inputs(instruction, thread)
        if opcode in _MOVES:
            return [inputs]
        # Inline assembly is where threads get values that differ.
        digest = _mix(self.seed, crc32(opcode.encode()), thread * (opcode == "INLINEASM"), *inputs)
        digest = None if opcode == "IMPLICIT_DEF" else digest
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
