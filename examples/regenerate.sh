#!/bin/sh
# Rebuild examples/*.ll from examples/src. Needs clang-22 and nothing of ROCm.
set -eu
cd "$(dirname "$0")/.."

build() {
    name=$1 gpu=$2
    shift 2
    clang-22 -x hip --cuda-device-only --offload-arch="$gpu" -nogpuinc -nogpulib -fuse-cuid=none \
        -O3 -fno-ident -fno-strict-aliasing -fdebug-compilation-dir=. -emit-llvm -S "$@" \
        "examples/src/$name.hip" -o "examples/$name.ll"
    # LLVM 19 must read them too.
    sed -E -i 's/captures\(none\)/nocapture/g; s/ (nocreateundeforpoison|samesign)//g
        s/, target_mem[01]: none//g; s/(fptrunc|fpext) contract/\1/' "examples/$name.ll"
}

build attention gfx942
build gemm gfx90a
build hash gfx1100
build nbody gfx906 -gline-tables-only
build saxpy gfx90a
build shading gfx1030
build stencil gfx908 -gline-tables-only
