# mypy: ignore-errors
# Triton reads annotations as its own types, so these functions cannot carry Python's.
"""The Triton kernels of the corpora. The suffix of an argument's name gives its type."""

import triton
import triton.language as tl


@triton.jit
def gemm(
    a_ptr,
    b_ptr,
    c_ptr,
    m,
    n,
    k,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    GELU: tl.constexpr,
):
    """C = A @ B^T, optionally followed by a sigmoid-approximated GELU."""
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    cols = tl.program_id(1) * BN + tl.arange(0, BN)
    depth = tl.arange(0, BK)
    a = a_ptr + (rows % m)[:, None] * k + depth[None, :]
    b = b_ptr + (cols % n)[None, :] * k + depth[:, None]
    acc = tl.zeros((BM, BN), tl.float32)
    for _ in range(0, k, BK):
        acc = tl.dot(tl.load(a), tl.load(b), acc)
        a += BK
        b += BK
    if GELU:
        acc *= tl.sigmoid(1.702 * acc)
    inside = (rows[:, None] < m) & (cols[None, :] < n)
    tl.store(c_ptr + rows[:, None] * n + cols[None, :], acc, inside)


@triton.jit
def attention(
    q_ptr,
    k_ptr,
    v_ptr,
    o_ptr,
    seq,
    scale_f32,
    BM: tl.constexpr,
    BN: tl.constexpr,
    D: tl.constexpr,
    CAUSAL: tl.constexpr,
):
    """Flash attention, forward pass."""
    first = tl.program_id(0) * BM
    rows = first + tl.arange(0, BM)
    lane = tl.program_id(1) * seq * D + tl.arange(0, D)
    q = tl.load(q_ptr + rows[:, None] * D + lane[None, :])
    top = tl.full((BM,), float("-inf"), tl.float32)
    total = tl.zeros((BM,), tl.float32)
    acc = tl.zeros((BM, D), tl.float32)
    for start in range(0, first + BM if CAUSAL else seq, BN):
        cols = start + tl.arange(0, BN)
        score = tl.dot(q, tl.load(k_ptr + cols[None, :] * D + lane[:, None])) * scale_f32
        if CAUSAL:
            score = tl.where(rows[:, None] >= cols[None, :], score, -1e9)
        new_top = tl.maximum(top, tl.max(score, 1))
        weight = tl.exp2(score - new_top[:, None])
        decay = tl.exp2(top - new_top)
        total = total * decay + tl.sum(weight, 1)
        v = tl.load(v_ptr + cols[:, None] * D + lane[None, :])
        acc = tl.dot(weight.to(v.dtype), v, acc * decay[:, None])
        top = new_top
    tl.store(o_ptr + rows[:, None] * D + lane[None, :], acc / total[:, None])


@triton.jit
def attention_bwd(
    q_ptr,
    k_ptr,
    v_ptr,
    do_ptr,
    dk_ptr,
    dv_ptr,
    lse_f32_ptr,
    delta_f32_ptr,
    seq,
    scale_f32,
    BM: tl.constexpr,
    BN: tl.constexpr,
    D: tl.constexpr,
):
    """Flash attention, gradients of K and V."""
    lane = tl.program_id(1) * seq * D + tl.arange(0, D)
    tile = (tl.program_id(0) * BN + tl.arange(0, BN))[:, None] * D + lane[None, :]
    k = tl.load(k_ptr + tile)
    v = tl.load(v_ptr + tile)
    dk = tl.zeros((BN, D), tl.float32)
    dv = tl.zeros((BN, D), tl.float32)
    for start in range(0, seq, BM):
        rows = start + tl.arange(0, BM)
        q = tl.load(q_ptr + rows[:, None] * D + lane[None, :])
        do = tl.load(do_ptr + rows[:, None] * D + lane[None, :])
        p = tl.exp2(tl.dot(k, tl.trans(q)) * scale_f32 - tl.load(lse_f32_ptr + rows)[None, :])
        dv = tl.dot(p.to(do.dtype), do, dv)
        ds = p * (tl.dot(v, tl.trans(do)) - tl.load(delta_f32_ptr + rows)[None, :])
        dk = tl.dot(ds.to(q.dtype), q, dk)
    tl.store(dk_ptr + tile, dk * scale_f32)
    tl.store(dv_ptr + tile, dv)


@triton.jit
def softmax(x_ptr, y_ptr, n, BN: tl.constexpr):
    """Softmax of one row held in registers."""
    cols = tl.arange(0, BN)
    at = tl.program_id(0) * n + cols
    x = tl.load(x_ptr + at, cols < n, float("-inf")).to(tl.float32)
    e = tl.exp(x - tl.max(x, 0))
    tl.store(y_ptr + at, e / tl.sum(e, 0), cols < n)


@triton.jit
def layernorm(x_ptr, w_ptr, b_ptr, y_ptr, n, eps_f32, BN: tl.constexpr):
    """Layer normalisation of one row held in registers."""
    cols = tl.arange(0, BN)
    at = tl.program_id(0) * n + cols
    x = tl.load(x_ptr + at, cols < n, 0.0).to(tl.float32)
    x = tl.where(cols < n, x - tl.sum(x, 0) / n, 0.0)
    x *= tl.rsqrt(tl.sum(x * x, 0) / n + eps_f32)
    y = x * tl.load(w_ptr + cols, cols < n) + tl.load(b_ptr + cols, cols < n)
    tl.store(y_ptr + at, y, cols < n)


@triton.jit
def gated_mlp(
    x_ptr, gate_ptr, up_ptr, y_ptr, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    """Y = silu(X @ Gate) * (X @ Up): two accumulators that share one operand."""
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    cols = tl.program_id(1) * BN + tl.arange(0, BN)
    gate = tl.zeros((BM, BN), tl.float32)
    up = tl.zeros((BM, BN), tl.float32)
    for start in range(0, k, BK):
        depth = start + tl.arange(0, BK)
        x = tl.load(x_ptr + rows[:, None] * k + depth[None, :])
        at = depth[:, None] * n + cols[None, :]
        gate = tl.dot(x, tl.load(gate_ptr + at), gate)
        up = tl.dot(x, tl.load(up_ptr + at), up)
    tl.store(y_ptr + rows[:, None] * n + cols[None, :], gate * tl.sigmoid(gate) * up)


@triton.jit
def quantised_gemm(
    a_ptr, b_i32_ptr, scale_ptr, c_ptr, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    """C = A @ B, with B packed as eight 4-bit weights to a word and scaled by block."""
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    cols = tl.program_id(1) * BN + tl.arange(0, BN)
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(0, k, BK):
        depth = start + tl.arange(0, BK)
        a = tl.load(a_ptr + rows[:, None] * k + depth[None, :])
        words = tl.load(b_i32_ptr + (depth // 8)[:, None] * n + cols[None, :])
        weights = ((words >> (depth % 8 * 4)[:, None]) & 15) - 8
        scale = tl.load(scale_ptr + start // BK * n + cols)
        acc = tl.dot(a, weights.to(a.dtype) * scale[None, :], acc)
    tl.store(c_ptr + rows[:, None] * n + cols[None, :], acc)


@triton.jit
def linear_attention(q_ptr, k_ptr, v_ptr, o_ptr, seq, decay_f32, BM: tl.constexpr, D: tl.constexpr):
    """Causal linear attention by chunks, carrying a D x D state."""
    chunk = tl.arange(0, BM)
    lane = tl.program_id(0) * seq * D + tl.arange(0, D)
    state = tl.zeros((D, D), tl.float32)
    for start in range(0, seq, BM):
        at = (start + chunk)[:, None] * D + lane[None, :]
        q = tl.load(q_ptr + at)
        k = tl.trans(tl.load(k_ptr + at))
        v = tl.load(v_ptr + at)
        score = tl.where(chunk[:, None] >= chunk[None, :], tl.dot(q, k), 0.0)
        tl.store(o_ptr + at, tl.dot(score.to(v.dtype), v, tl.dot(q, state.to(q.dtype))))
        state = tl.dot(k, v, state * decay_f32)


@triton.jit
def cross_entropy(x_ptr, label_i32_ptr, loss_f32_ptr, n, BN: tl.constexpr):
    """The loss of one row of logits, which are replaced by their gradient."""
    row = tl.program_id(0)
    cols = tl.arange(0, BN)
    x = tl.load(x_ptr + row * n + cols, cols < n, float("-inf")).to(tl.float32)
    chosen = cols == tl.load(label_i32_ptr + row)
    x -= tl.max(x, 0)
    log_sum = tl.log(tl.sum(tl.exp(x), 0))
    tl.store(loss_f32_ptr + row, log_sum - tl.sum(tl.where(chosen, x, 0.0), 0))
    tl.store(x_ptr + row * n + cols, tl.exp(x - log_sum) - chosen.to(tl.float32), cols < n)


@triton.jit
def adam(weight_ptr, grad_ptr, mean_ptr, variance_ptr, n, rate_f32, BN: tl.constexpr):
    """One step of the Adam optimiser."""
    at = tl.program_id(0) * BN + tl.arange(0, BN)
    inside = at < n
    grad = tl.load(grad_ptr + at, inside)
    mean = 0.9 * tl.load(mean_ptr + at, inside) + 0.1 * grad
    variance = 0.999 * tl.load(variance_ptr + at, inside) + 0.001 * grad * grad
    weight = tl.load(weight_ptr + at, inside) - rate_f32 * mean / (tl.sqrt(variance) + 1e-8)
    tl.store(mean_ptr + at, mean, inside)
    tl.store(variance_ptr + at, variance, inside)
    tl.store(weight_ptr + at, weight, inside)
