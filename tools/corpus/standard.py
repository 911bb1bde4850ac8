"""The corpus on which the schedulers are developed: 151 kernel modules and one large library."""

from typing import Final

from tools.corpus.recipes import (
    Darktable,
    Hashcat,
    Libclc,
    Recipe,
    Triton,
    invert,
    xgemm,
    xgemm_direct,
)


def _gemm(m: int, n: int, k: int, gelu: int = 0) -> dict[str, int]:
    return {"BM": m, "BN": n, "BK": k, "GELU": gelu}


def _tile(m: int, n: int, d: int, **more: int) -> dict[str, int]:
    return {"BM": m, "BN": n, "D": d, **more}


STANDARD: Final[tuple[Recipe, ...]] = (
    # Matrix-core GEMM, flash attention and row reductions.
    Triton("908 90a 942 1030 1100 1201", "gemm", "fp16", 4, _gemm(64, 64, 64)),
    Triton("908 90a 942 1100 1201", "gemm", "fp16", 4, _gemm(128, 64, 64, 1)),
    Triton("908 90a 942 1030 1100 1201", "gemm", "fp16", 4, _gemm(128, 128, 32, 1)),
    Triton("90a 942 1100 1201", "gemm", "bf16", 4, _gemm(128, 128, 64)),
    Triton("908 90a 942 1201", "gemm", "fp16", 4, _gemm(256, 128, 32)),
    Triton("90a 942 1100", "gemm", "fp16", 8, _gemm(256, 128, 64)),
    Triton("90a 942", "gemm", "fp16", 8, _gemm(256, 256, 64)),
    Triton("908 942 1030 1100", "gemm", "fp32", 4, _gemm(128, 64, 16)),
    Triton("1030", "gemm", "fp16", 4, _gemm(128, 128, 64)),
    Triton("942 1100 1201", "gemm", "fp32", 8, _gemm(128, 128, 64)),
    Triton("90a 1030", "gemm", "fp32", 4, _gemm(128, 128, 64)),
    Triton("90a 942 1030 1100 1201", "attention", "fp16", 4, _tile(32, 32, 64, CAUSAL=1)),
    Triton("908 90a 942", "attention", "fp16", 4, _tile(128, 128, 128, CAUSAL=1)),
    Triton("908 90a 942 1100 1201", "attention", "fp16", 4, _tile(64, 32, 64, CAUSAL=0)),
    Triton("90a 942 1100 1201", "attention", "bf16", 4, _tile(128, 64, 64, CAUSAL=1)),
    Triton("908 90a 942 1201", "attention", "fp16", 4, _tile(128, 32, 128, CAUSAL=1)),
    Triton("908 90a 942 1100", "attention", "fp16", 4, _tile(128, 64, 128, CAUSAL=0)),
    Triton("90a 942", "attention", "fp16", 8, _tile(256, 64, 128, CAUSAL=0)),
    Triton("908 90a 942 1100 1201", "attention_bwd", "fp16", 4, _tile(32, 64, 64)),
    Triton("90a 942", "attention_bwd", "fp16", 4, _tile(32, 128, 128)),
    Triton("90a 942", "attention_bwd", "bf16", 8, _tile(64, 128, 128)),
    Triton("908 942", "attention_bwd", "fp16", 4, _tile(64, 128, 128)),
    Triton("90a 942 1030 1201", "softmax", "fp32", 4, {"BN": 16384}),
    Triton("908 942 1100", "softmax", "fp16", 8, {"BN": 32768}),
    Triton("908 942 1030 1100", "layernorm", "fp16", 4, {"BN": 8192}),
    Triton("90a 942 1201", "layernorm", "fp32", 4, {"BN": 16384}),
    # Register-blocked GEMM without matrix cores.
    xgemm("906 90a 1030", 32, 64, 64, 8, 1),
    xgemm("906 908 942 1100 1201", 32, 128, 128, 2, 1),
    xgemm("906 90a 1030", 32, 128, 128, 8, 0),
    xgemm("906 90a 942 1100", 64, 128, 64, 4, 1),
    xgemm("906 908 1201", 64, 128, 128, 2, 0),
    xgemm("906 942 1030", 3232, 64, 128, 4, 1),
    xgemm_direct("906", 32, 64),
    xgemm_direct("1100", 32, 32),
    xgemm_direct("90a", 64, 32),
    invert("906", 64),
    invert("942", 3232),
    # Unrolled integer code: very large regions, and lookup tables in LDS.
    Hashcat("908", "m00100_a3-optimized", 4),  # SHA-1
    Hashcat("1100", "m00600_a3-optimized", 1),  # BLAKE2b
    Hashcat("90a", "m01400_a3-optimized", 1),  # SHA-256
    Hashcat("1030", "m01400_a1-optimized", 4),
    Hashcat("906", "m01700_a3-optimized", 1),  # SHA-512
    Hashcat("90a 1100", "m01700_a1-optimized", 2),
    Hashcat("906", "m03200-pure", 1),  # bcrypt
    Hashcat("908", "m06100_a1-optimized", 1),  # Whirlpool
    Hashcat("1201", "m10800_a1-optimized", 1),  # SHA-384
    Hashcat("1030", "m11700_a1-optimized", 1),  # Streebog
    Hashcat("90a", "m13100_a3-optimized", 1),  # RC4
    Hashcat("906", "m14000_a3-pure", 1),  # bit-sliced DES
    Hashcat("942", "m17400_a3-optimized", 1),  # SHA-3
    Hashcat("1201", "m17600_a3-optimized", 2),
    # Image processing: many small and medium kernels with control flow and inlined maths.
    Darktable("906", "atrous"),
    Darktable("906", "basic"),
    Darktable("908", "bilateral"),
    Darktable("908", "blendop"),
    Darktable("906 1201", "channelmixer"),
    Darktable("906", "colorreconstruction"),
    Darktable("908", "demosaic_markesteijn"),
    Darktable("906", "demosaic_ppg"),
    Darktable("90a", "demosaic_rcd"),
    Darktable("908", "demosaic_vng"),
    Darktable("906", "denoiseprofile"),
    Darktable("942 1100", "diffuse"),
    Darktable("1030", "extended"),
    Darktable("908 1100", "filmic"),
    Darktable("906", "locallaplacian"),
    Libclc("90a"),
)
