"""The llc flags, and the options of Triton, that a client may have a worker pass on.

llc has flags that load code (-load, -load-pass-plugin), read files (@FILE) and write them
(-info-output-file, -pass-remarks-output), and each release adds more. So this is a list of what
is allowed: flags that only steer code generation, with values that cannot be paths.
"""

import re
from collections.abc import Container, Iterable
from typing import Annotated, Final

import msgspec
from msgspec import Meta, Struct

from gcnsched_triton.identity import CODE_VARIABLE
from scheduler_core.errors import InputError

_FLAG: Final = re.compile(r"--?(?P<name>[A-Za-z][\w-]*)(=[\w+,:-]+)?", re.ASCII)
_ON_OR_OFF: Final = re.compile(r"[0-9]*|true|false|on|off", re.IGNORECASE)
_ALLOWED: Final = frozenset(
    """
    O0 O1 O2 O3 mattr global-isel global-isel-abort verify-machineinstrs verify-misched
    fp-contract denormal-fp-math denormal-fp-math-f32 enable-no-infs-fp-math
    enable-no-nans-fp-math enable-no-signed-zeros-fp-math enable-no-trapping-fp-math
    frame-pointer relocation-model
    disable-lsr disable-machine-cse disable-machine-licm disable-machine-sink disable-peephole
    disable-early-taildup disable-tail-duplicate disable-branch-fold sink-insts-to-avoid-spills
    enable-aa-sched-mi enable-post-misched join-liveintervals pre-RA-sched
    misched-cluster misched-cyclicpath misched-fusion misched-limit misched-prera-direction
    misched-postra-direction misched-regpressure
    greedy-regclass-priority-trumps-globalness greedy-reverse-local-assignment split-spill-mode
    sgpr-regalloc vgpr-regalloc wwm-regalloc
    amdhsa-code-object-version amdgpu-atomic-optimizer-strategy amdgpu-dce-in-ra
    amdgpu-disable-clustered-low-occupancy-reschedule amdgpu-disable-loop-alignment
    amdgpu-disable-unclustered-high-rp-reschedule amdgpu-dpp-combine amdgpu-early-ifcvt
    amdgpu-early-inline-all amdgpu-enable-delay-alu amdgpu-enable-lower-module-lds
    amdgpu-enable-max-ilp-scheduling-strategy amdgpu-enable-power-sched
    amdgpu-enable-pre-ra-optimizations amdgpu-enable-rewrite-partial-reg-uses amdgpu-enable-vopd
    amdgpu-function-calls amdgpu-indirect-access-weight amdgpu-kernarg-preload-count
    amdgpu-large-stride-threshold amdgpu-large-stride-weight amdgpu-limit-wave-threshold
    amdgpu-load-store-vectorizer amdgpu-lower-module-lds-strategy amdgpu-max-memory-clause
    amdgpu-membound-threshold amdgpu-mfma-padding-ratio amdgpu-mfma-vgpr-form
    amdgpu-opt-exec-mask-pre-ra amdgpu-opt-vgpr-liverange amdgpu-promote-alloca-to-vector-limit
    amdgpu-scalar-ir-passes amdgpu-scalarize-global-loads amdgpu-sched-strategy
    amdgpu-schedule-metric-bias amdgpu-schedule-relaxed-occupancy amdgpu-sdwa-peephole
    amdgpu-set-wave-priority amdgpu-spill-sgpr-to-vgpr amdgpu-spill-vgpr-to-agpr
    amdgpu-use-aa-in-codegen amdgpu-use-amdgpu-trackers amdgpu-use-divergent-register-indexing
    disable-promote-alloca-to-lds disable-promote-alloca-to-vector
    enable-tbaa enable-scoped-noalias disable-basic-aa enable-amdgpu-aa use-tbaa-in-sched-mi
    enable-misched lsr-drop-solution
    """.split()  # noqa: SIM905
)


def is_listed(argument: str, more_flags: Container[str] = ()) -> bool:
    """Whether it is one of the usual flags, or has one of these names, with a plain value."""
    flag = _FLAG.fullmatch(argument)
    return flag is not None and (flag["name"] in _ALLOWED or flag["name"] in more_flags)


def refuse_unlisted_flags(arguments: Iterable[str], more_flags: Container[str] = ()) -> None:
    """Raises InputError for an llc flag that workers do not allow.

    Clients call this for a quick answer, and workers because clients may not.
    """
    for argument in arguments:
        if not is_listed(argument, more_flags):
            flag = _FLAG.fullmatch(argument)
            cure = f", or start workers with --allow-flag {flag['name']}" if flag else ""
            raise InputError(
                f"workers do not allow the llc flag {argument!r}: they take only listed "
                f"code-generation flags, as -name or -name=value; run locally to use it{cure}"
            )


def flag_names(given: Iterable[str]) -> tuple[str, ...]:
    """The values of `--allow-flag`, in the form that names a pool. Raises InputError."""
    names = {each.lstrip("-") for each in given}
    for name in names:
        if "=" in name or not _FLAG.fullmatch(f"-{name}"):
            raise InputError(f"--allow-flag: {name!r} is not the name of a flag, without a value")
    return tuple(sorted(names - _ALLOWED))


def may_run_triton_with(options: str) -> bool:
    """Whether a shard's options for Triton are plain data. They set variables in its process."""
    try:
        variables = msgspec.json.decode(options, type=_TritonOptions).environment
    except msgspec.DecodeError:
        return False
    return all(map(_is_harmless_variable, variables, variables.values()))


class _TritonOptions(Struct, forbid_unknown_fields=True):
    arch: Annotated[str, Meta(pattern=r"\Agfx[\w:+-]+\Z")]
    warp_size: int
    enable_fp_fusion: bool
    triton: str
    environment: dict[str, str]


def _is_harmless_variable(name: str, value: str) -> bool:
    if name == "DISABLE_LLVM_OPT" and not _ON_OR_OFF.fullmatch(value):
        # The value is then a list of LLVM's flags.
        return all(is_listed(f"-{flag}") for flag in value.split(","))
    return name.isascii() and bool(CODE_VARIABLE.fullmatch(name) and _ON_OR_OFF.fullmatch(value))
