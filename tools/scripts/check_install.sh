#!/bin/bash
# Usage: tools/scripts/check_install.sh INPUT...
# Installs the wheel in dist/, and the last commit from its git URL, each outside the checkout.
# All must give the same rows for the inputs: both installs, locally and through Celery.
set -euo pipefail

checkout=$(git rev-parse --show-toplevel)
mapfile -t inputs < <(realpath "$@")
folder=$(mktemp -d)
trap 'jobs -p | xargs --no-run-if-empty kill; wait; rm -rf "$folder"' EXIT
cd "$folder"
unset PYTHONPATH GCNSCHED_REDIS

redis-server --port 0 --unixsocket "$folder/redis.sock" --logfile redis.log &
url="unix://$folder/redis.sock"

check() {
    local route=$1 requirement=$2
    python3 -m venv "$route"
    "$route/bin/pip" install --quiet "$requirement"
    local submit=("$route/bin/gcnsched" submit "${inputs[@]}" --no-cache)
    "${submit[@]}" --json - >"$route-local.json"
    "$route/bin/gcnsched" worker --redis "$url" 2>"$route.log" &
    "${submit[@]}" --redis "$url" --json - >"$route-celery.json"
    kill $!
    wait $! || true
}

check wheel "$checkout"/dist/*.whl
check git "git+file://$checkout"

python3 - ./*.json <<'PYTHON'
import json
import sys

runs = {path: json.load(open(path)) for path in sys.argv[1:]}
rows = {path: [row | {"timing": None} for row in run["functions"]] for path, run in runs.items()}
expected = rows["./wheel-local.json"]
for path, run in runs.items():
    equal = sum(row in expected for row in rows[path])
    print(f"{path}: {equal} of {len(expected)} rows equal; compiled: {run['run']['compiled']}")
sys.exit(any(rows[path] != expected or not run["run"]["compiled"] for path, run in runs.items()))
PYTHON
