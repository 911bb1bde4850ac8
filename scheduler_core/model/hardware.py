"""The constants of the timing model, in clocks, with one table for each family of GPUs.

Sources, which docs/timing.md spells out:
- [latency] RRZE-HPC/gpu-benches, gpu-latency: a pointer chase on the GPU that the table names.
- [scale] The same project's gpu-stream: fitted to its kernel `scale` alone.
- [pipeline] AMD's rocprofiler-compute documentation.
- [traces] tinygrad's thread traces of gfx1100.
- [matrix] AMD's matrix instruction calculator.
- [manuals] AMD's ISA manuals and white papers.
- [llvm] LLVM's processor features.
- [assumed] No measurement was at hand.
"""

from typing import Final, NamedTuple

from scheduler_core.target.processors import Subtarget


class Hardware(NamedTuple):
    turn: int  # a wave issues at most once in so many clocks
    simds: int  # that share one CU's LDS and first-level cache
    first_level: int  # latencies of a vector load
    second_level: int
    memory: int
    memory_store: int  # until memory has taken a store
    memory_bytes: float  # a clock, for each CU
    first_level_bytes: int
    lds: int  # the latency of LDS, and of a scalar load that hits
    lds_bytes: int
    line_bytes: int  # of the first-level cache
    past_last_level: int = 0  # what memory adds, where `memory` is the latency of the last cache
    banks: int = 32  # of LDS
    double: int = 0  # clocks of a 64-bit add or FMA; 0 where LLVM's machine model has them
    matrix_issue: int = 4  # clocks of a matrix instruction in which the VALU cannot issue
    matrix: int = 0  # clocks of a WMMA


MI100: Final = Hardware(
    turn=4,  # [pipeline]
    simds=4,  # [pipeline]
    first_level=133,  # [latency]
    second_level=265,  # [latency]
    memory=585,  # [latency], the middle of its range
    memory_store=650,  # [scale]
    memory_bytes=4.5,  # [scale]
    first_level_bytes=60,  # [assumed] as on MI210
    lds=64,  # [assumed] twice that of gfx1100, whose SIMDs are twice as wide
    lds_bytes=128,  # [pipeline]
    line_bytes=64,  # [pipeline]
    double=8,  # [llvm] half rate
    matrix_issue=8,  # [matrix]
)
MI210: Final = MI100._replace(
    first_level=128,  # [latency]
    second_level=250,  # [latency]
    memory=640,  # [latency], the middle of its range
    memory_store=750,  # [scale]
    memory_bytes=7.8,  # [scale]
    first_level_bytes=60,  # [latency]
    double=0,
    matrix_issue=4,  # [matrix]
)
MI300X: Final = MI210._replace(
    first_level=119,  # [latency]
    second_level=213,  # [latency]
    memory=880,  # [latency]
    memory_store=700,  # [scale]
    memory_bytes=6.1,  # [scale]
    line_bytes=128,  # [pipeline]
)
RX6900XT: Final = Hardware(
    turn=1,  # [traces]
    simds=2,  # [llvm]
    first_level=73,  # [latency]
    second_level=220,  # [latency]
    memory=423,  # [latency] of the Infinity Cache, the furthest that was measured
    memory_store=220,  # [scale]
    memory_bytes=2.5,  # [scale]
    first_level_bytes=120,  # [assumed] twice that of MI210, as its lines are
    lds=32,  # [traces]
    lds_bytes=128,  # [assumed] as on GCN
    line_bytes=128,  # [manuals]
    past_last_level=300,  # [assumed] memory is then about as far away as on MI210
    double=16,  # [llvm] its latency, less that of the pipeline
)
# The families below were not measured, and borrow the memory of their nearest relative.
GCN: Final = MI100._replace(double=0)
MI350X: Final = MI300X._replace(banks=64)  # [manuals]
RDNA3: Final = RX6900XT._replace(double=32, matrix=32)  # [llvm], [matrix]
RDNA4: Final = RDNA3._replace(matrix=16)  # [matrix]


def hardware_of(target: Subtarget) -> Hardware:
    if target.generation >= 10:
        return {10: RX6900XT, 11: RDNA3}.get(target.generation, RDNA4)
    if target.name == "gfx950":
        return MI350X
    if target.unified_file:
        return MI300X if target.architected_scratch else MI210
    return MI100 if target.name in ("gfx906", "gfx908") else GCN
