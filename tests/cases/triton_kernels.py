"""Kernels that Triton compiles without a GPU."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.language.extra import libdevice


@triton.jit
def step(pa, pb, acc):
    a = tl.load(pa)
    b = tl.load(pb)
    return tl.dot(a, b, acc)


@triton.jit
def mm(A, B, C, K, T: tl.constexpr, HEAVY: tl.constexpr):
    r, k = tl.arange(0, T), tl.arange(0, 64)
    m, n = tl.program_id(0) * T + r, tl.program_id(1) * T + r
    pa, pb = A + m[:, None] * 4096 + k[None, :], B + n[None, :] * 4096 + k[:, None]
    acc = tl.zeros((T, T), tl.float32)
    top = tl.zeros((T, T), tl.float32)
    for i in range(0, K, 64):
        acc = step(pa + i, pb + i, acc)
        if HEAVY:
            top = tl.maximum(top, acc)
    tl.store(C + m[:, None] * 4096 + n[None, :], acc + top)


@triton.jit(repr=lambda _: "attention_" + "x" * 240)  # too long for a file's name
def attention(A, B, C, K, T: tl.constexpr, HEAVY: tl.constexpr):
    r, d, n = tl.program_id(0) * T + tl.arange(0, T), tl.arange(0, 128), tl.arange(0, 64)
    q = tl.load(A + r[:, None] * 128 + d[None, :])
    top, total = tl.zeros((T,), tl.float32), tl.zeros((T,), tl.float32)
    acc = tl.zeros((T, 128), tl.float32)
    for i in range(0, K, 64):
        inside = i + n < K
        keys = tl.load(B + (i + n)[None, :] * 256 + d[:, None], inside[None, :], 0.0)
        scores = tl.where(r[:, None] >= (i + n)[None, :], tl.dot(q, keys), -1e9)
        new = tl.maximum(top, tl.max(scores, 1))
        p, scale = tl.exp(scores - new[:, None]), tl.exp(top - new)
        values = tl.load(B + (i + n)[:, None] * 256 + 128 + d[None, :], inside[:, None], 0.0)
        acc = tl.dot(p.to(tl.float16), values, acc * scale[:, None])
        top, total = new, total * scale + tl.sum(p, 1)
    tl.store(C + r[:, None] * 128 + d[None, :], acc / total[:, None])


def compiled(kernel, gpu, tile, waves=0, heavy=False, stages=2):
    signature = {"A": "*fp16", "B": "*fp16", "C": "*fp32", "K": "i32"}
    signature |= dict.fromkeys(["T", "HEAVY"], "constexpr")
    facts = [["tt.divisibility", 16], ["tt.pointer_range", 32]]
    aligned = {(i,): facts[: 2 - i // 3] for i in range(4)}
    source = triton.compiler.ASTSource(kernel, signature, {"T": tile, "HEAVY": heavy}, aligned)
    options = {"waves_per_eu": waves, "num_stages": stages, "matrix_instr_nonkdim": 16}
    return triton.compile(source, target=GPUTarget("hip", gpu, 64), options=options)


class Tensor:
    """Stands for one on a GPU, for a kernel that is only compiled."""

    def __init__(self, dtype):
        self.dtype = dtype

    def data_ptr(self):
        return 0

    def ptr_range(self):
        return 1 << 20


class NoGpu:
    """Triton's driver, as far as compiling needs one."""

    def get_current_device(self):
        return 0

    def get_current_stream(self, _):
        return 0

    def get_current_target(self):
        return GPUTarget("hip", "gfx942", 64)


@triton.jit
def softplus(X, Y, N: tl.constexpr):
    at = tl.program_id(0) * N + tl.arange(0, N)
    tl.store(Y + at, libdevice.log1p(libdevice.exp(tl.load(X + at))))


@triton.jit
def moments(X, Y, n, N: tl.constexpr):
    at = tl.program_id(0) * N + tl.arange(0, N)
    total = tl.zeros((N,), tl.float32)
    for k in range(n):
        for j in tl.static_range(4):
            total = total * 0.5 + tl.load(X + (k * 4 + j) * 4096 + at)
    tl.store(Y + at, total)


@triton.jit
def halved_products(X, Y, N: tl.constexpr):
    at = tl.program_id(0) * N + tl.arange(0, N)
    tl.store(Y.to(tl.pointer_type(tl.float16)) + at, tl.load(X + at) * tl.load(X + N + at))


def over_floats(kernel, gpu, size, waves=0):
    """Compiles a kernel that reads the floats X and writes Y."""
    types = {"X": "*fp32", "Y": "*fp32", "n": "i32", "N": "constexpr"}
    aligned = {(i,): [["tt.divisibility", 16]] for i in range(2)}
    signature = {name: types[name] for name in kernel.arg_names}
    source = triton.compiler.ASTSource(kernel, signature, {"N": size}, aligned)
    target = GPUTarget("hip", gpu, 64 if gpu.startswith("gfx9") else 32)
    return triton.compile(source, target=target, options={"waves_per_eu": waves})
