"""Register pressure as `llc -run-pass=amdgpu-print-rp` prints it."""

import re

from tests.support.llc import run_llc

_AT_INSTRUCTION = re.compile(r"^ {4}(\d+) +(\d+) +\S", re.MULTILINE)
_ANY = re.compile(r"^ {4}(\d+) +(\d+) ", re.MULTILINE)


def printed_pressure(mir, mcpu):
    """For each function, in order: the pair at each instruction, and the peak pair.

    A pair is the SGPRs, and the larger of VGPRs and AGPRs. llc verifies the MIR as it reads it.
    """
    report = run_llc(mir, mcpu, "-run-pass=amdgpu-print-rp").stderr
    functions = []
    for section in report.split("---\nname: ")[1:]:
        pairs = [(int(s), int(v)) for s, v in _AT_INSTRUCTION.findall(section)]
        peak = tuple(max(map(int, column)) for column in zip(*_ANY.findall(section), strict=True))
        functions.append((pairs, peak))
    return functions
