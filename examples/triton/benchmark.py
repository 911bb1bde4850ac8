"""A command for `gcnsched tune --benchmark`: check a Triton kernel, and time it with `do_bench`."""

import csv
import os
from pathlib import Path

import torch
import triton
import triton.language as tl
import triton.testing

import gcnsched_triton

SIZE, TILE = 4096, 128


@triton.jit
def matmul(a, b, c, size, TILE: tl.constexpr):
    """`b` is stored transposed."""
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    depths = tl.arange(0, 64)
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, size, 64):
        left = tl.load(a + rows[:, None] * size + (start + depths)[None, :])
        right = tl.load(b + columns[None, :] * size + (start + depths)[:, None])
        total = tl.dot(left, right, total)
    tl.store(c + rows[:, None] * size + columns[None, :], total.to(tl.float16))


def main():
    if schedules := os.environ.get("GCNSCHED_SCHEDULES"):
        gcnsched_triton.install(schedules)

    a, b, c = (torch.randn(SIZE, SIZE, dtype=torch.float16, device="cuda") for _ in range(3))

    def launch():
        matmul[SIZE // TILE, SIZE // TILE](a, b, c, SIZE, TILE)

    launch()
    torch.testing.assert_close(c, a @ b.T, atol=0.5, rtol=0.01)
    milliseconds = triton.testing.do_bench(launch, return_mode="all")

    with Path(os.environ.get("GCNSCHED_TIMES", "."), "times.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["kernel", "nanoseconds"])
        table.writerows(["matmul", round(each * 1e6)] for each in milliseconds)


if __name__ == "__main__":
    main()
