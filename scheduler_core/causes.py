"""Every cause of a slow or broken kernel that gcnsched names, with its words and its cure.

The table, the pages, `compare` and `explain` all take their words from here, for IR and for built
code alike. `submit/output/causes.py` decides which causes a row has.
"""

from collections.abc import Mapping
from enum import Enum
from typing import Final, NamedTuple

from scheduler_core.results import FindingKind


class Cause(Enum):
    CANNOT_LAUNCH = "cannot-launch"
    # It needs more vector registers than its budget. These differ in what has set that budget.
    NO_LAUNCH_BOUND = "no-launch-bound"
    WORKGROUP_BUDGET = "workgroup-budget"
    WAVES_REQUEST_BUDGET = "waves-request-budget"
    NUM_VGPR_BUDGET = "num-vgpr-budget"
    TOO_MANY_VALUES = "too-many-values"
    # Something else is in scratch, or in lanes of VGPRs.
    DYNAMIC_STACK = "dynamic-stack"
    PRIVATE_ARRAY = "private-array"
    VARIABLE_INDEX = "variable-index"
    ARRAY_OR_FRAME = "array-or-frame"
    SGPR_SPILLS = "sgpr-spills"
    # What limits its waves.
    INLINE_ASSEMBLY = "inline-assembly"
    CALLEE = "callee"
    CALLING_CONVENTION = "calling-convention"
    REGISTERS = "registers"
    LDS = "lds"
    WORKGROUP_SIZE = "workgroup-size"
    LOOSE_BOUND = "loose-bound"
    WAVES_MAXIMUM = "waves-maximum"
    HARDWARE = "hardware"
    HARDWARE_STEPS = "hardware-steps"
    # One row alone does not show these. They take a diagnosis, or a second row.
    AGPR_SHARE = "agpr-share"
    STALE_NO_AGPR = "stale-no-agpr"
    UNSIZED_LDS = "unsized-lds"
    LATER_PASS = "later-pass"
    ROUND_TRIP = "round-trip"
    IGNORED_REQUEST = "ignored-request"
    UNKNOWN_LAUNCH = "unknown-launch"
    # The findings in final code. Their values are those of `FindingKind`.
    SCRATCH_ACCESS = "scratch-access"
    AGPR_COPIES = "agpr-copies"
    BANK_CONFLICT = "bank-conflict"
    SCATTERED_ACCESS = "scattered-access"
    NARROW_ACCESS = "narrow-access"
    CAS_LOOP = "cas-loop"
    WIDE_FENCE = "wide-fence"
    DISPATCH_PACKET = "dispatch-packet"
    CONTENDED_ATOMIC = "contended-atomic"
    ATOMIC_ON_DATA = "atomic-on-data"
    REGISTER_BANKS = "register-banks"
    INSTRUCTION_CACHE = "instruction-cache"


# These findings may cost far more than they do in the model of one launch.
BEYOND_THE_MODEL: Final = ("cas-loop", "dispatch-packet", "atomic-on-data", "instruction-cache")


class Words(NamedTuple):
    """How one cause is said. Each text is a template for `str.format`.

    A count may be given its noun in both numbers, as in `{waves:wave|waves}`.
    """

    sentence: str  # without its full stop, so that evidence can follow
    cure: str = ""  # for HIP, OpenCL and IR
    triton_cure: str = ""  # where a Triton author has another one
    label: str = ""  # its short name, where lists and tables need one


# They share a tile only if its layout allows that, and otherwise each repeats the work.
_MORE_WARPS: Final = "More warps help only some kernels."
# Another size of group is another launch, of which the model knows nothing.
_UNTIMED: Final = "That may not be faster, so time it."

WORDS: Final[dict[Cause, Words]] = {
    Cause.CANNOT_LAUNCH: Words(
        "It cannot launch, since its registers, its LDS or its launch bound allow no work-group",
        "Launch smaller work-groups, or cut what it uses.",
        "Lower num_warps or num_stages, or take a smaller tile.",
        label="cannot launch",
    ),
    Cause.NO_LAUNCH_BOUND: Words(
        "{shortage}, since without a launch bound it may use only {budget} vector registers",
        "Give it __launch_bounds__ with the size of its work-groups.",
        label="no launch bound",
    ),
    Cause.WORKGROUP_BUDGET: Words(
        "{shortage}, since the size of its work-groups leaves it {budget} vector registers",
        "Raise the budget with smaller __launch_bounds__, or keep fewer values live.",
        # Its group has all the registers of a CU, however many warps share them.
        "Take a smaller tile.",
    ),
    Cause.WAVES_REQUEST_BUDGET: Words(
        '{shortage}, since "amdgpu-waves-per-eu" leaves it {budget} vector registers',
        "Ask for fewer waves, or drop that attribute.",
        "Take a smaller tile. More warps or a lower waves_per_eu help only some kernels.",
    ),
    Cause.NUM_VGPR_BUDGET: Words(
        '{shortage}, since "amdgpu-num-vgpr" leaves it {budget} vector registers',
        "Raise or drop that attribute.",
    ),
    Cause.TOO_MANY_VALUES: Words(
        "{shortage}, since it needs more vector registers than it may use",
        "Keep fewer values live.",
        f"Take a smaller tile. {_MORE_WARPS}",
    ),
    Cause.DYNAMIC_STACK: Words(
        "Its stack is dynamic, so {scratch} scratch is only a floor",
        "Remove the recursion, the call through a pointer or out of the module, or the array of "
        "variable size. Otherwise set the runtime's stack size for the deepest case.",
        label="dynamic stack",
    ),
    Cause.PRIVATE_ARRAY: Words(
        "A private array is in scratch",
        "An array stays in registers only if it is small, or if every index is a constant. Unroll "
        "the loops over it in full, or move it to LDS.",
        label="array in scratch",
    ),
    Cause.VARIABLE_INDEX: Words(
        "A variable index keeps a private array in scratch",
        "Make each index at {lines} a constant: choose among constant indices by a condition, or "
        "unroll in full a loop that counts the index. Or move the array to LDS.",
        label="array in scratch",
    ),
    Cause.ARRAY_OR_FRAME: Words(
        "It spills no VGPR, so an array or a callee's frame fills its {scratch:byte|bytes} of "
        "scratch",
        "Unroll the loops over the array in full, move it to LDS, or inline the callee.",
    ),
    Cause.SGPR_SPILLS: Words(
        "It spills {about}{spills:SGPR|SGPRs} to lanes of VGPRs, and each use costs a lane read",
        "Keep fewer uniform values live: read large arguments through a pointer where they are "
        "used, or unroll less.",
    ),
    Cause.INLINE_ASSEMBLY: Words(
        "Inline assembly names {register}, and a wave takes every register up to that",
        'Let the compiler choose, with the constraint "v", "a" or "s", or name a lower register.',
        label="registers set by inline assembly",
    ),
    Cause.CALLEE: Words(
        "A function that it may call sets its registers",
        "Cut that function's registers, or give a rare call a kernel of its own.",
        label="registers set by callee {callee}",
    ),
    Cause.CALLING_CONVENTION: Words(
        "The calling convention takes more registers than its values need",
        "Pass fewer arguments, keep fewer values live across calls, or inline them.",
        label="registers set by calling convention",
    ),
    Cause.REGISTERS: Words(
        "Registers limit it to {waves} of {ceiling} waves",
        "Keep fewer values live at the peak.{goal}",
        f"Take a smaller tile.{{goal}} {_MORE_WARPS}",
    ),
    Cause.LDS: Words(
        "LDS limits it",
        "Use less LDS for each work-item.",
        "Lower num_stages, or take a smaller tile.",
    ),
    Cause.WORKGROUP_SIZE: Words(
        "The work-group size limits it",
        f"Choose a size that fills the CU. {_UNTIMED}",
        f"Choose a num_warps that fills the CU. {_UNTIMED}",
    ),
    Cause.LOOSE_BOUND: Words(
        "A missing or loose launch bound limits it",
        "Give it __launch_bounds__ with the size of its work-groups.",
    ),
    Cause.WAVES_MAXIMUM: Words(
        'The attribute "amdgpu-waves-per-eu"{value} limits it',
        "Raise or drop its maximum.",
        "Raise or drop waves_per_eu.",
    ),
    Cause.HARDWARE: Words("Only the hardware limits it"),
    Cause.HARDWARE_STEPS: Words(
        "The hardware runs only {waves:wave|waves}, since it allocates in larger steps than LLVM",
        "Cut its {resources} to the step below.",
        label="hardware runs {waves}",
    ),
    Cause.AGPR_SHARE: Words("Only {vgprs} of its {budget} vector registers may be VGPRs"),
    Cause.STALE_NO_AGPR: Words(
        'The new LLVM ignores "amdgpu-no-agpr", which it spells "amdgpu-agpr-alloc"="0", and keeps '
        "half the budget for AGPRs",
        "Replace that attribute, or rebuild the IR.",
    ),
    Cause.UNSIZED_LDS: Words(
        "It uses dynamic LDS, whose size is set at launch and is counted as 0 here",
        "Give the size with --dynamic-lds.",
    ),
    Cause.LATER_PASS: Words(
        "LLVM's schedule still allows {waves:wave|waves}, and {stage} costs the difference"
    ),
    Cause.ROUND_TRIP: Words(
        "It is on the edge, since an unchanged round trip through MIR changes its waves",
        "Judge other schedules against that control.",
    ),
    Cause.IGNORED_REQUEST: Words('LLVM ignores "amdgpu-waves-per-eu"="{value}"'),
    Cause.UNKNOWN_LAUNCH: Words(
        "Its waves depend on the launch", "Give the size with --workgroup-size."
    ),
    Cause.SCRATCH_ACCESS: Words(
        "{count:scratch access|scratch accesses}{in_a_loop}",
        "Keep fewer values live at once, index private arrays only by constants, or allow more "
        "registers with smaller __launch_bounds__.",
        f"Take a smaller tile. {_MORE_WARPS}",
        label="scratch accesses",
    ),
    Cause.AGPR_COPIES: Words(
        "{count:AGPR copy|AGPR copies} in a loop",
        'Leave accumulators to the matrix instructions alone: drop "a" constraints of inline '
        "assembly and other uses of them in the loop, or try -mllvm -amdgpu-mfma-vgpr-form.",
        "Take a smaller tile, or do less arithmetic on the accumulator in the loop.",
        label="AGPR copies in loops",
    ),
    Cause.BANK_CONFLICT: Words(
        "bank conflicts in {count:access|accesses} to LDS, the worst {degree}-way",
        "Pad the rows of the array in LDS, or swizzle their columns, so that neighbouring lanes "
        "use different banks.",
        "Try another tile, which changes LDS's layout. So does matrix_instr_nonkdim on CDNA, and "
        "kpack there before gfx950.",
        label="accesses with bank conflicts",
    ),
    Cause.SCATTERED_ACCESS: Words(
        "{count:scattered access|scattered accesses}, the worst over {degree} cache lines",
        "Let neighbouring lanes touch neighbouring elements: exchange the indices, or transpose "
        "through LDS.",
        "Make the last axis of each block of pointers the contiguous one. If it is, a mask that "
        "changes along it may split the access: load whole rows, and then use tl.where. A result "
        "of tl.dot is scattered by its layout; on CDNA, matrix_instr_nonkdim=16 lessens that.",
        label="scattered accesses",
    ),
    Cause.NARROW_ACCESS: Words(
        "{count:narrow load or store|narrow loads or stores}, of {degree:byte|bytes} for each lane",
        "Let each lane move 8 or 16 bytes at once, with an aligned vector type.",
        "Align the pointers and strides to 16, and say so with tl.multiple_of. A tensor "
        "descriptor hides that from Triton, so use pointers in its place.",
        label="narrow loads and stores",
    ),
    Cause.CAS_LOOP: Words(
        "{count:compare-and-swap loop|compare-and-swap loops}",
        "Combine the values in the wave or the work-group first. If it is a floating-point "
        "atomicAdd on memory that is not fine-grained, it may become one instruction with "
        "-munsafe-fp-atomics and without -fatomic-fine-grained-memory.",
        "Use a type for which the GPU has that atomic, or reduce in a second kernel.",
        label="compare-and-swap loops",
    ),
    Cause.WIDE_FENCE: Words(
        "a device-wide fence: every wave {flushes}",
        "Let one thread of the group run the fence after a barrier, narrow its scope to the "
        "work-group, or publish the value with an atomic.",
        'Give the atomic sem="relaxed" or scope="cta", if that is enough.',
        label="wide fences",
    ),
    Cause.DISPATCH_PACKET: Words(
        "{count:read|reads} of the dispatch packet, which is in the host's memory",
        "Take sizes from the hidden arguments, as code object version 5 does, or from constants.",
        label="reads of the dispatch packet",
    ),
    Cause.CONTENDED_ATOMIC: Words(
        "{count:contended atomic|contended atomics}, with {degree:lane|lanes} on one address",
        "Combine the values within the wave or the work-group, and let one lane run the atomic.",
        "Reduce along the axis whose elements share an address, and run the atomic on the result.",
        label="contended atomics",
    ),
    Cause.ATOMIC_ON_DATA: Words(
        "{count:atomic|atomics} for each lane, on addresses that come from data: "
        "the time depends on how many of those are equal",
        "If lanes often share an address, combine their values first and let one lane run the "
        "atomic. `gcnsched record` gives the model the real addresses.",
        label="atomics on addresses from data",
    ),
    Cause.REGISTER_BANKS: Words(
        "{count:instruction|instructions} whose sources wait for one bank of VGPRs",
        "In assembly, give an instruction's sources numbers that differ modulo 4, or reuse a "
        "source of the instruction before.",
        label="conflicts among banks of VGPRs",
    ),
    Cause.INSTRUCTION_CACHE: Words(
        "a loop of {degree} KB of code, which is more than the instruction cache holds",
        "Unroll less, inline less, or split the loop.",
        f"Take a smaller tile, or unroll less. {_MORE_WARPS}",
        label="loops that outgrow the instruction cache",
    ),
}


class Statement:
    """A cause that one function has, with the figures that its words need."""

    def __init__(self, cause: Cause, **figures: int | str) -> None:
        self.cause = cause
        self.futility = ""  # why the model says that its cure would not help, if it does
        self._figures = figures

    @property
    def sentence(self) -> str:
        return _filled(WORDS[self.cause].sentence, self._figures)

    @property
    def label(self) -> str:
        return _filled(WORDS[self.cause].label, self._figures)

    def cure(self, *, is_tritons: bool) -> str:
        """What to do about it, or why nothing is worth doing."""
        words = WORDS[self.cause]
        if self.futility:
            return self.futility
        return _filled((is_tritons and words.triton_cure) or words.cure, self._figures)


def finding_summary(kind: FindingKind, count: int, degree: float) -> str:
    """Says what was found. `degree` is how bad the worst instruction is, in its kind's own unit."""
    return Statement(
        Cause(kind),
        count=count,
        degree=round(degree),
        in_a_loop=" in a loop" if degree else "",
        flushes="writes back L2" if degree else "empties a cache",
    ).sentence


def finding_cure(kind: FindingKind, *, is_tritons: bool) -> str:
    return Statement(Cause(kind)).cure(is_tritons=is_tritons)


class _Count(int):
    """A number that takes `one|several` as its format, and then picks the right noun."""

    def __format__(self, nouns: str) -> str:
        one, _, several = nouns.partition("|")
        return f"{int(self):,} {one if self == 1 else several}".rstrip()


def _filled(template: str, figures: Mapping[str, int | str]) -> str:
    values = {name: _Count(v) if isinstance(v, int) else v for name, v in figures.items()}
    return template.format_map(values)
