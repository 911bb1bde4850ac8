"""What each kind of finding says, and its cure."""

from typing import Final

from scheduler_core.results import FindingKind

CURES: Final[dict[FindingKind, str]] = {
    "scratch-access": (
        "Keep fewer values live at once, index private arrays only by constants, or allow "
        "more registers with smaller __launch_bounds__."
    ),
    "agpr-copies": (
        'Leave accumulators to the matrix instructions alone: drop "a" constraints of inline '
        "assembly and other uses of them in the loop, or try -mllvm -amdgpu-mfma-vgpr-form."
    ),
    "bank-conflict": (
        "Pad the rows of the array in LDS, or swizzle their columns, so that neighbouring lanes "
        "use different banks."
    ),
    "scattered-access": (
        "Let neighbouring lanes touch neighbouring elements: exchange the indices, or transpose "
        "through LDS."
    ),
    "narrow-access": "Let each lane move 8 or 16 bytes at once, with an aligned vector type.",
    "cas-loop": (
        "If the memory is not fine-grained, build with -munsafe-fp-atomics and without "
        "-fatomic-fine-grained-memory, so that the atomic can be one instruction."
    ),
    "wide-fence": (
        "Let one thread of the group run the fence after a barrier, narrow its scope to the "
        "work-group, or publish the value with an atomic."
    ),
    "dispatch-packet": (
        "Take sizes from the hidden arguments, as code object version 5 does, or from constants."
    ),
}


TRITON_CURES: Final[dict[FindingKind, str]] = {
    "scratch-access": "Lower waves_per_eu, take a smaller tile, or share it among more warps.",
    "agpr-copies": "Take a smaller tile, or do less arithmetic on the accumulator in the loop.",
    "bank-conflict": "Try another tile, matrix_instr_nonkdim or kpack, which change LDS's layout.",
    "scattered-access": "Make the last axis of each block of pointers the contiguous one.",
    "narrow-access": "Align the pointers and strides to 16, and say so with tl.multiple_of.",
    "cas-loop": "Use a type for which the GPU has that atomic, or reduce in a second kernel.",
    "wide-fence": 'Give the atomic sem="relaxed" or scope="cta", if that is enough.',
}


def summary_of(kind: FindingKind, count: int, degree: float) -> str:
    def some(one: str, several: str) -> str:
        return f"1 {one}" if count == 1 else f"{count:,} {several}"

    accesses = some("access", "accesses")
    if kind == "scratch-access":
        return some("scratch access", "scratch accesses") + (" in a loop" if degree else "")
    if kind == "agpr-copies":
        return f"{some('AGPR copy', 'AGPR copies')} in a loop"
    if kind == "bank-conflict":
        return f"bank conflicts in {accesses} to LDS, the worst {degree:.0f}-way"
    if kind == "scattered-access":
        scattered = some("scattered access", "scattered accesses")
        return f"{scattered}, the worst over {degree:.0f} cache lines"
    if kind == "narrow-access":
        narrow = some("narrow load or store", "narrow loads or stores")
        return f"{narrow}, of {degree:.0f} {'byte' if degree == 1 else 'bytes'} for each lane"
    if kind == "cas-loop":
        return some("compare-and-swap loop", "compare-and-swap loops")
    if kind == "wide-fence":
        return (
            f"a device-wide fence: every wave {'writes back L2' if degree else 'empties a cache'}"
        )
    return f"{some('read', 'reads')} of the dispatch packet, which is in the host's memory"
