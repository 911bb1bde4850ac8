"""Hold both hints against llc's: `python -m tools.conformance.hints CORPUS`.

Ours are computed shard by shard. With --whole-module, llc's come from the uncut module, which
also tests that cutting changes no hint. Other thresholds test the costs behind the verdicts.
"""

import argparse

from scheduler_core.analysis.hints.analysis import HintAnalysis
from scheduler_core.mir.module import Document
from scheduler_core.options import HintThresholds
from tools.harness.modules import (
    add_input_arguments,
    find_llc,
    find_modules,
    function_info,
    lower,
    lower_in_shards,
    read_module,
)
from tools.harness.tally import Tally, show
from worker.llvm.toolchain import Llc


def llc_flags(thresholds: HintThresholds) -> list[str]:
    return [
        f"-amdgpu-membound-threshold={thresholds.memory_bound_percent}",
        f"-amdgpu-limit-wave-threshold={thresholds.wave_limiter_percent}",
        f"-amdgpu-indirect-access-weight={thresholds.indirect_access_weight}",
        f"-amdgpu-large-stride-weight={thresholds.large_stride_weight}",
        f"-amdgpu-large-stride-threshold={thresholds.large_stride_bytes}",
    ]


def compare(
    tally: Tally, llc: Llc, text: str, mcpu: str, thresholds: HintThresholds, whole_module: bool
) -> None:
    flags = llc_flags(thresholds)
    uncut = lower(llc, text, mcpu, flags).documents if whole_module else []
    references = {document.name: document for document in uncut}
    for shard in lower_in_shards(llc, text, mcpu, flags):
        analysis = HintAnalysis(shard.ir, mcpu, thresholds, shard.user_hints)
        for document in shard.mir.documents:
            ours = analysis.hints(document.name)
            llcs = _hints_in(references[document.name] if whole_module else document)
            facts = f"{mcpu} {document.name} {ours.costs}"
            tally.add(facts, (ours.memory_bound, ours.wave_limiter), llcs)


def _hints_in(document: Document) -> tuple[bool, bool]:
    return (
        function_info(document, "memoryBound") == "true",
        function_info(document, "waveLimiter") == "true",
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.conformance.hints", description=__doc__)
    add_input_arguments(parser)
    parser.add_argument("--whole-module", action="store_true", help="too slow for libclc")
    parser.add_argument("--percent", type=int, default=50, help="both thresholds; IR inputs only")
    arguments = parser.parse_args()
    llc = find_llc(arguments.llc)
    thresholds = HintThresholds(
        memory_bound_percent=arguments.percent, wave_limiter_percent=arguments.percent
    )
    tally = Tally("functions have both hints equal to llc's")
    for path in find_modules(arguments.inputs):
        text, mcpu = read_module(llc, path, arguments.mcpu)
        compare(tally, llc, text, mcpu, thresholds, arguments.whole_module)
    return 0 if show([tally]) else 1


if __name__ == "__main__":
    raise SystemExit(main())
