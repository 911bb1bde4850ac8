"""A program that compiles Triton kernels of the corpus, as a user's would.

    python -m tools.bench.triton_program KERNELS [SCHEDULES]

KERNELS is JSON with the arguments of `run_triton` for each. Triton must be on the import path.
"""

import json
import sys

import gcnsched_triton
from tools.corpus.triton_compile import run_triton

if __name__ == "__main__":
    kernels, *schedules = sys.argv[1:]
    for file in schedules:
        gcnsched_triton.install(file)
    for kernel in json.loads(kernels):
        run_triton(*kernel)
