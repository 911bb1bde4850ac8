"""Random machine functions that llc's verifier accepts and `mir_interpreter` can run.

They are dense in what makes scheduling hard: few registers, redefined in parts, and few addresses,
reached through many pointers. Threads part in branches and loops, and read each other's
registers. Whatever a memory operand claims is true of the address used.
"""

from random import Random
from typing import NamedTuple

from hypothesis import strategies as st

from tests.support.mir_interpreter import APERTURES
from tests.support.mir_module import POINTERS, mir_module

GPUS = ("gfx942", "gfx1100")  # one has AGPRs, the other 16-bit halves
_EXEC = "implicit $exec"
_SINGLES = {"s": "sgpr_32", "v": "vgpr_32", "a": "agpr_32", "av": "av_32"}
_TUPLES = {"s": "sgpr", "v": "vreg", "a": "areg", "av": "av"}


def random_body(seed, mcpu, steps, blocks=1):
    """A step makes one to three instructions; each further block is a loop, a branch or plain."""
    return _Generator(Random(seed), mcpu).body(steps, blocks)


def random_module(mcpu, seeds, steps=40):
    bodies = {f"f{seed}": random_body(seed, mcpu, steps, 1 + seed % 4) for seed in seeds}
    return mir_module(bodies, mcpu)


@st.composite
def functions(draw, most_steps=60):
    """The text of a module of one function, and its GPU."""
    mcpu, seed = draw(st.sampled_from(GPUS)), draw(st.integers(0, 1 << 32))
    steps = draw(st.sampled_from([most_steps // 4, most_steps // 2, most_steps]))
    return mir_module({"f": random_body(seed, mcpu, steps, draw(st.integers(1, 4)))}, mcpu), mcpu


class _Register:
    def __init__(self, number, file, size, aligned):
        self.name, self.file, self.size = f"%{number}", file, size
        suffix = "_align2" if aligned and file != "s" else ""
        self.type = _SINGLES[file] if size == 1 else f"{_TUPLES[file]}_{32 * size}{suffix}"
        self.defined = set()  # the halves that hold a value on every path
        self.pinned = False  # another path may read it, so no lane may be discarded


class _Part(NamedTuple):
    register: _Register
    first: int  # in halves
    count: int

    def halves(self):
        return set(range(self.first, self.first + self.count))

    def is_whole(self):
        return self.count == 2 * self.register.size

    def __str__(self):
        words = [f"sub{n}" for n in range(self.first // 2, (self.first + self.count + 1) // 2)]
        if self.count == 1:
            words = [*(words if self.first > 1 else []), ("lo16", "hi16")[self.first % 2]]
        return self.register.name + ("" if self.is_whole() else "." + "_".join(words))


class _Generator:
    def __init__(self, random, mcpu):
        self.random = random
        self.has_agprs = mcpu == "gfx942"
        self.reuse = random.choice([0.05, 0.5, 0.5])  # how often a def overwrites a register
        self.typed = random.choice([0, 0.3, 1])  # how often an access has a type
        self.lines = []
        self.registers = []
        self.numbers = 0
        self.blocks = 0
        self.divergent = False  # whether control flow now owns EXEC
        self.physical = set()  # those that hold a value
        self.addresses = {}  # by pointer width: a register, and the address in it
        memories = random.sample([1, 3, 5], random.choice([1, 1, 2, 3]))
        self.pointers = [pointer for pointer in POINTERS if pointer.memory in memories]
        mix = {
            self.vector: 8,
            self.scalar: 4,
            self.copy: 3,
            self.condition: 3,
            self.access: 9,
            self.matrix if self.has_agprs else self.half: 3,
            self.wide: 1,
            self.across_lanes: 2,
            self.lane_mask: 2,
            self.bundle: 0.5,
            self.debug: 0.5,
            self.barrier: 0.8,
            self.boundary: 0.5,
        }
        self.steps = list(mix)
        self.weights = [weight * random.uniform(0.1, 1) for weight in mix.values()]

    def body(self, steps, blocks):
        share = max(steps // blocks, 1)
        self.label()
        self.run(share)
        for _ in range(blocks - 1):
            shapes = [self.fall_through, self.loop, self.branch]
            self.random.choice([*shapes, self.divergent_loop, self.divergent_branch])(share)
        results = [f", implicit {r.name}" for r in self.registers if self.chance(0.5)]
        if any(line.startswith("$exec = S_MOV_B64 1") for line in self.lines):
            self.emit("$exec = S_MOV_B64 -1")  # the interpreter takes the results of every thread
        return "\n".join([*self.lines, "S_ENDPGM 0" + "".join(results)])

    def chance(self, probability):
        return self.random.random() < probability

    def emit(self, *lines):
        self.lines += lines

    def run(self, steps):
        for step in self.random.choices(self.steps, self.weights, k=steps):
            step()

    def label(self, carried=frozenset()):
        self.emit(f"bb.{self.blocks}:")
        self.blocks += 1
        self.physical &= carried
        self.addresses = {}
        if self.physical:
            self.emit("liveins: " + ", ".join(sorted(self.physical)))

    def pin(self):
        for register in self.registers:
            register.pinned = True

    def jump(self, block):
        if "$scc" not in self.physical:
            self.emit(f"S_CMP_LG_U32 {self.use('s')}, 0, implicit-def $scc")
        self.emit(f"S_CBRANCH_SCC1 %bb.{block}, implicit $scc")

    def fall_through(self, steps):
        self.label(carried={"$scc", "$vcc"})
        self.run(steps)

    def loop(self, steps):
        header = self.blocks
        self.pin()
        self.label()
        self.run(steps // 2)
        if self.chance(0.4):
            self.branch(steps // 2)
        self.run(steps // 2)
        self.jump(header)
        self.label()

    def branch(self, steps):
        self.jump(self.blocks + 1)
        self.optional_block(steps)

    def divergent_branch(self, steps):
        saved, taken, mask = self.save_exec(), self.new("s", 2), self.compare(self.use("v"))
        self.emit(
            f"{taken.name}:sreg_64 = S_AND_B64 {saved}, {mask}, implicit-def dead $scc",
            f"$exec = S_MOV_B64_term {taken.name}",
            f"S_CBRANCH_EXECZ %bb.{self.blocks + 1}, {_EXEC}",
        )
        self.optional_block(steps)
        self.restore_exec(saved)

    def divergent_loop(self, steps):
        """Threads leave on different trips, each with a value made from that trip's counter."""
        header, saved, counter = self.blocks, self.save_exec(), self.new("s", 1).name
        self.emit(f"{counter}:sgpr_32 = S_MOV_B32 0")
        self.pin()
        self.label()
        trip = self.write(_Part(self.new("s", 1), 0, 2))
        self.emit(f"{trip} = S_ADD_U32 {counter}, 1, implicit-def dead $scc")
        trip = trip.partition(":")[0]
        self.emit(f"{counter}:sgpr_32 = COPY {trip}")
        source, value = self.use("v"), _Part(self.new("v", 1), 0, 2)
        self.emit(f"{self.write(value)} = V_XOR_B32_e32 {trip}, {source}, {_EXEC}")
        self.run(steps)
        done = self.compare(self.use("v"), trip)
        self.emit(
            f"$exec = S_ANDN2_B64_term $exec, {done}, implicit-def dead $scc",
            f"S_CBRANCH_EXECNZ %bb.{header}, {_EXEC}",
        )
        self.label()
        self.restore_exec(saved)

    def save_exec(self):
        self.divergent = True
        saved = self.new("s", 2).name
        self.emit(f"{saved}:sreg_64 = COPY $exec")
        return saved

    def restore_exec(self, saved):
        self.divergent = False
        self.emit(f"$exec = S_OR_B64 $exec, {saved}, implicit-def dead $scc")

    def compare(self, vector, scalar=7):
        mask = self.new("s", 2).name
        self.emit(f"{mask}:sreg_64_xexec = V_CMP_LT_U32_e64 {scalar}, {vector}, {_EXEC}")
        return mask

    def optional_block(self, steps):
        self.pin()
        before = {register: set(register.defined) for register in self.registers}
        self.label()
        self.run(steps)
        self.registers = list(before)
        for register, defined in before.items():
            register.defined = defined
        self.label()

    def new(self, file, size):
        self.numbers += 1
        return _Register(self.numbers - 1, file, size, self.has_agprs)

    def parts(self, file, halves):
        """Of the latest registers, mostly, so that values die."""
        recent = [register for register in self.registers if register.file == file]
        return [
            _Part(register, first, halves)
            for register in (recent[-5:] if self.chance(0.7) else recent)
            for first in range(0, 2 * register.size - halves + 1, halves)
        ]

    def use(self, file, halves=2):
        defined = [p for p in self.parts(file, halves) if p.halves() <= p.register.defined]
        if defined:
            register = self.random.choice(list(dict.fromkeys(part.register for part in defined)))
            return self.random.choice([part for part in defined if part.register is register])
        part = _Part(self.new(file, (halves + 1) // 2), 0, halves + halves % 2)
        self.emit(f'INLINEASM &"; {part.register.name}", 0, 10, def {self.write(part)}')
        return part._replace(count=halves)

    def define(self, file, halves=2):
        """Call it after every `use` of the instruction."""
        old = self.parts(file, halves)
        if old and self.chance(self.reuse):
            return self.write(self.random.choice(old))
        size = min((halves + 1) // 2 * self.random.choice([1, 1, 2, 4]), 8)
        first = self.random.randrange(0, 2 * size, halves)
        return self.write(_Part(self.new(file, size), first, halves))

    def write(self, part):
        register = part.register
        discards = register not in self.registers or (not register.pinned and self.chance(0.1))
        if register not in self.registers:
            self.registers.append(register)
        register.defined = part.halves() | (set() if discards else register.defined)
        return f"{'undef ' if discards and not part.is_whole() else ''}{part}:{register.type}"

    def clobber(self, name):
        live = self.chance(0.4)
        self.physical = self.physical | {name} if live else self.physical - {name}
        return f"implicit-def {'' if live else 'dead '}{name}"

    def vector(self):
        a, b, kind = self.use("v"), self.use("v"), self.random.randrange(7)
        if kind == 0:
            self.emit(f"{self.define('v')} = V_MOV_B32_e32 {self.random.randrange(999)}, {_EXEC}")
        elif kind == 1:
            total = self.use("v")
            opcode = self.random.choice(["V_FMAC_F32_e32", "nofpexcept V_FMAC_F32_e32"])
            self.emit(f"{self.write(total)} = {opcode} {a}, {b}, {total}, implicit $mode, {_EXEC}")
        elif kind == 2:
            defs = f"{self.define('v')}, {self.define('s', 4)}"
            self.emit(f"{defs} = V_ADD_CO_U32_e64 {a}, {b}, 0, {_EXEC}")
        elif kind == 3:
            sources = f"{self.use('v', 4)}, {a}, {self.use('v', 4)}, 0, {_EXEC}"
            result = self.write(_Part(self.new("v", self.random.choice([2, 4])), 0, 4))
            self.emit(f"{result.replace('%', 'early-clobber %')} = V_MQSAD_PK_U16_U8_e64 {sources}")
        else:
            a = self.use("s") if kind == 4 else a
            self.emit(f"{self.define('v')} = V_XOR_B32_e32 {a}, {b}, {_EXEC}")

    def scalar(self):
        a, b, kind = self.use("s"), self.use("s"), self.random.randrange(6)
        if kind == 0:
            source = self.use("v")
            self.emit(f"{self.define('s')} = V_READFIRSTLANE_B32 {source}, {_EXEC}")
        elif kind == 1:
            self.emit(f"{self.define('s')} = S_MOV_B32 {self.random.randrange(999)}")
        elif kind == 2:
            base = self.new("s", 2)
            memory = "(dereferenceable invariant load (s64), addrspace 4)"
            self.emit(f"{base.name}:{base.type} = S_MOV_B64 {self.random.randrange(64)}")
            self.emit(f"{self.define('s', 4)} = S_LOAD_DWORDX2_IMM {base.name}, 0, 0 :: {memory}")
        else:
            self.emit(f"{self.define('s')} = S_ADD_U32 {a}, {b}, {self.clobber('$scc')}")

    def condition(self):
        name = self.random.choice(["$scc", "$vcc", "$m0"])
        a, b = (self.use("v" if name == "$vcc" else "s") for _ in range(2))
        if name not in self.physical or self.chance(0.2):
            if name == "$m0":
                self.physical.add(name)
                self.emit(f"$m0 = S_MOV_B32 {a}")
            elif name == "$scc":
                self.emit(f"S_CMP_LG_U32 {a}, {b}, {self.clobber(name)}")
            else:
                self.emit(f"V_CMP_LT_U32_e32 {a}, {b}, {self.clobber(name)}, {_EXEC}")
        elif name == "$scc":
            last = self.chance(0.3)
            self.physical -= {name} if last else set()
            read = "implicit killed $scc" if last else "implicit $scc"
            self.emit(f"{self.define('s')} = S_CSELECT_B32 {a}, {b}, {read}")
        elif name == "$vcc" and self.chance(0.7):
            self.emit(f"{self.define('v')} = V_CNDMASK_B32_e32 {a}, {b}, implicit $vcc, {_EXEC}")
        else:
            self.emit(f"{self.define('s')} = S_MOV_B32 {name.replace('vcc', 'vcc_hi')}")

    def across_lanes(self):
        source, kind = self.use("v"), self.random.randrange(6)
        if kind == 0:
            lane = self.random.randrange(4)
            self.emit(f"{self.define('s')} = V_READLANE_B32 {source}, {lane}")
        elif kind == 1:
            self.emit(f'INLINEASM &"; all lanes", 33, 9, {source}')
        elif kind == 2:
            self.emit(f"{self.define('s', 4)} = S_GETPC_B64_pseudo")
        elif kind == 3:
            operands = f"{source}, {source}, 0, implicit undef $m0, {_EXEC}"
            self.emit(f"{self.define('v')} = DS_BPERMUTE_FI_B32 {operands}")
        else:
            old = self.use("v")
            operands = [
                f"V_PERMLANE64_B32 {source}",
                f"V_MOV_B32_dpp {old}, {source}, 1, 15, 15, 0",
            ]
            result = self.define("v") if kind == 4 else self.write(old)
            self.emit(f"{result} = {operands[kind - 4]}, {_EXEC}")

    def lane_mask(self):
        """A mask that each thread reads its own bit of, and that may live on as plain data."""
        a, b, mask = self.use("v"), self.use("v"), _Part(self.new("s", 2), 0, 4)
        mask.register.type = "sreg_64_xexec"
        defined = self.write(mask) if self.chance(0.3) else f"{mask}:sreg_64_xexec"
        if self.chance(0.5):
            self.emit(f"{defined} = V_CMP_LT_U32_e64 {a}, {b}, {_EXEC}")
            self.emit(f"{self.define('v')} = V_CNDMASK_B32_e64 0, {a}, 0, {b}, {mask}, {_EXEC}")
            return
        low, high = (_Part(self.new("v", 1), 0, 2) for _ in range(2))
        carries = f"dead {self.new('s', 2).name}:sreg_64_xexec"
        self.emit(f"{self.write(low)}, {defined} = V_ADD_CO_U32_e64 {a}, {b}, 0, {_EXEC}")
        self.emit(f"{self.write(high)}, {carries} = V_ADDC_U32_e64 {a}, {b}, {mask}, 0, {_EXEC}")

    def copy(self):
        files = ["v", "v", "a", "av"] if self.has_agprs else ["v"]
        halves = self.random.choice([2, 4, 8])
        source = self.use(self.random.choice([*files, "s"]), halves)
        self.emit(f"{self.define(self.random.choice(files), halves)} = COPY {source}")

    def half(self):
        source = self.use("v", 1)
        self.emit(f"{self.define('v', 1)} = V_MOV_B16_t16_e64 0, {source}, 0, {_EXEC}")

    def matrix(self):
        a, b = self.use("v"), self.use("a")
        if self.chance(0.5):
            sources = f"{a}, {b}, {self.use('a', 8)}, 0, 0, 0, implicit $mode, {_EXEC}"
            self.emit(f"{self.define('a', 8)} = V_MFMA_F32_4X4X1F32_e64 {sources}")
        elif self.chance(0.5):
            self.emit(f"{self.define('a')} = V_ACCVGPR_WRITE_B32_e64 {a}, {_EXEC}")
        else:
            self.emit(f"{self.define('v')} = V_ACCVGPR_READ_B32_e64 {b}, {_EXEC}")

    def wide(self):
        """Enough registers to cost waves, or a copy of a tuple that may have undefined lanes."""
        tuples = [r for r in self.registers if r.size > 1 and r.file == "v"]
        source = self.random.choice(tuples) if tuples and self.chance(0.4) else None
        register = self.new("v", source.size if source else self.random.choice([8, 16, 32]))
        seed = self.use("v")
        result = self.write(_Part(register, 0, 2 * register.size))
        if source:
            register.defined = set(source.defined)
            self.emit(f"{result} = COPY {source.name}")
        elif self.chance(0.2):
            register.defined = set()
            self.emit(f"{result} = IMPLICIT_DEF")
        else:
            self.emit(f'INLINEASM &"; a, (b", 0, 11, def early-clobber {result}, 9, {seed}')

    def bundle(self):
        source = self.use("v")
        inner, outer = (self.new("v", 1) for _ in range(2))
        defs = f"implicit-def {inner.name}, implicit-def {outer.name}"
        first, second = (self.write(_Part(register, 0, 2)) for register in (inner, outer))
        self.emit(
            f"BUNDLE {defs}, implicit {source}, {_EXEC} {{",
            f"{first} = V_NOT_B32_e32 {source}, {_EXEC}",
            f"{second} = V_XOR_B32_e32 {source}, internal {inner.name}, {_EXEC}",
            "}",
        )

    def debug(self):
        self.emit(f"DBG_VALUE {self.use('v')}, 0, 0")

    def barrier(self):
        assembly = f'INLINEASM &"; :: (load (s32))", 25, 9, {self.use("v")}'
        mask = self.random.choice([1, 2, 6, 0x10, 0x80, 0x3F0])
        group = f"SCHED_GROUP_BARRIER {mask}, 2, 0"
        lines = ["S_BARRIER", "ATOMIC_FENCE 5, 2", assembly, f"SCHED_BARRIER {mask}", group]
        self.emit(self.random.choice(lines))

    def boundary(self):
        masks = ["$exec = S_MOV_B64 1", "$exec = S_MOV_B64 -1", "$exec_lo = S_MOV_B32 -1"]
        masks = [] if self.divergent else masks
        self.emit(self.random.choice([*masks, "S_SETPRIO 1", "SCHED_BARRIER 0"]))
        self.addresses = {}

    def address(self, target, wide):
        """A register and an offset that add up to `target`. The register is often reused."""
        register, held = self.addresses.get(wide, (None, 0))
        if register is None or not 0 <= target - held < 64 or self.chance(0.2):
            if register is None or self.chance(0.5):
                register = self.new("v", 2 if wide else 1)
            held = target - min(self.random.choice([0, 4, 8]), target & 0xFFFF)
            self.addresses[wide] = register, held
            name, move = register.name, f":{register.type} = V_MOV_B32_e32"
            if wide:
                self.emit(f"undef {name}.sub0{move} {held & 0xFFFF}, {_EXEC}")
                self.emit(f"{name}.sub1{move} {held >> 32}, {_EXEC}")
            else:
                self.emit(f"{name}{move} {held}, {_EXEC}")
        return register.name, target - held

    def access(self):
        pointer = self.random.choice(self.pointers)
        words, offset = self.random.choice([1, 1, 2, 4]), self.random.choice([0, 0, 4, 8, 12])
        aperture = APERTURES.index(pointer.memory) << 32 if pointer.space == 0 else 0
        base, immediate = self.address(aperture + pointer.address + offset, pointer.space < 2)
        stores = self.chance(0.5)
        if pointer.space == 3:
            opcode, implicit = f"DS_{'WRITE' if stores else 'READ'}_B{32 * words}_gfx9", _EXEC
        else:
            family = {0: "FLAT", 1: "GLOBAL", 5: "SCRATCH"}[pointer.space]
            opcode = f"{family}_{'STORE' if stores else 'LOAD'}_DWORD{f'X{words}' * (words > 1)}"
            implicit = _EXEC if pointer.space == 1 else f"{_EXEC}, implicit $flat_scr"
        file = self.random.choice(["v", "v", "av"]) if self.has_agprs else "v"
        tail = f"{immediate}, 0, {implicit}{self.memory_operand(pointer, offset, words, stores)}"
        if not stores:
            self.emit(f"{self.define(file, 2 * words)} = {opcode} {base}, {tail}")
        elif pointer.space == 5:
            self.emit(f"{opcode} {self.use(file, 2 * words)}, {base}, {tail}")
        else:
            self.emit(f"{opcode} {base}, {self.use(file, 2 * words)}, {tail}")

    def memory_operand(self, pointer, offset, words, stores):
        """Types and scopes follow from the address, so those that differ never overlap."""
        if self.chance(0.03):
            return ""
        access, preposition = ("store", "into") if stores else ("load", "from")
        orders = [access, f"volatile {access}", f"{access} seq_cst"]
        (text,) = self.random.choices(orders, [30, 1, 1])
        text += f" (s{32 * words})"
        if self.chance(0.85):
            text += f" {preposition} {pointer.reference}{f' + {offset}' * (offset > 0)}"
        start = pointer.address + offset
        end = start + 4 * words
        if self.chance(self.typed):
            exact = "!5" if end <= 16 else "!6" if start >= 16 else "!4"
            text += f", !tbaa {self.random.choice([exact, exact, '!4'])}"
        if self.chance(0.3) and (end <= 12 or start >= 12):
            inside, outside = ("!10", "!11") if end <= 12 else ("!11", "!10")
            text += f", !alias.scope {inside}, !noalias {outside}"
        return f" :: ({text}{f', addrspace {pointer.space}' * (pointer.space > 0)})"
