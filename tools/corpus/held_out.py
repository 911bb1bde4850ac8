"""Other sources, shapes and GPUs, to check that gains carry over. Never tune on these."""

from typing import Final

from tools.corpus.recipes import Clblast, Darktable, Hashcat, Recipe, Triton, xgemm, xgemm_direct

HELD_OUT: Final[tuple[Recipe, ...]] = (
    Triton("950 1151", "gemm", "bf16", 4, {"BM": 64, "BN": 256, "BK": 32, "GELU": 1}),
    Triton("950", "attention", "bf16", 4, {"BM": 128, "BN": 64, "D": 128, "CAUSAL": 1}),
    Triton("90a", "attention", "fp16", 2, {"BM": 64, "BN": 64, "D": 32, "CAUSAL": 1}),
    Triton("950", "attention_bwd", "fp16", 4, {"BM": 32, "BN": 128, "D": 64}),
    Triton("908 942 1200", "gated_mlp", "fp16", 4, {"BM": 128, "BN": 64, "BK": 32}),
    Triton("950", "gated_mlp", "bf16", 8, {"BM": 256, "BN": 128, "BK": 32}),
    Triton("90a 950 1100", "quantised_gemm", "fp16", 4, {"BM": 64, "BN": 128, "BK": 64}),
    Triton("942 1201", "linear_attention", "fp16", 4, {"BM": 64, "D": 64}),
    Triton("90a", "linear_attention", "bf16", 4, {"BM": 64, "D": 128}),
    Triton("908 950 1031", "cross_entropy", "fp32", 4, {"BN": 16384}),
    Triton("90a 1101", "adam", "fp32", 4, {"BN": 4096}),
    xgemm("900 950", 32, 128, 64, 4, 1),
    xgemm("908 1031", 64, 64, 64, 8, 0),
    xgemm("90a", 6464, 64, 64, 2, 1),
    xgemm_direct("950", 3232, 32),
    Clblast(
        "900 942",
        "xgemv_p64",
        ["Xgemv", "XgemvFast"],
        {"PRECISION": 64, "WPT1": 4, "WPT2": 8, "VW2": 4, "WPT3": 32, "VW3": 4},
    ),
    Hashcat("900", "m00000_a1-optimized", 1),  # MD5
    Hashcat("950", "m01300_a1-optimized", 1),  # SHA-224
    Hashcat("906", "m06000_a1-optimized", 1),  # RIPEMD-160
    Hashcat("906", "m10100_a1-optimized", 8),  # SipHash
    Hashcat("908", "m17800_a1-optimized", 1),  # Keccak-256
    Hashcat("1101", "m18000_a1-optimized", 1),  # Keccak-512
    Hashcat("908", "m27800_a3-optimized", 8),  # MurmurHash3
    Darktable("900", "basecurve"),
    Darktable("900", "gaussian"),
    Darktable("900 908", "lut3d"),
    Darktable("950", "retouch"),
)
