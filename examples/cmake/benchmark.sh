#!/bin/sh
# A command for `gcnsched tune --benchmark`: build with the trial's schedules, check, and trace.
# Usage: benchmark.sh FOLDER [CMAKE OPTION...]. FOLDER is a build folder for the trials alone.
set -eu
folder=$1
shift

cmake -S "$(dirname "$0")" -B "$folder" -DSCHEDULES="$GCNSCHED_SCHEDULES" "$@"
cmake --build "$folder"

# Only the program with the schedules is traced. Its results must be those of the ordinary build.
"$folder/gemm_llvm" >"$folder/expected"
rocprofv3 --kernel-trace --output-directory "$GCNSCHED_TIMES" -- "$folder/gemm" >"$folder/found"
checksum() { grep -o 'checksum.*' "$1"; }
test "$(checksum "$folder/found")" = "$(checksum "$folder/expected")"
