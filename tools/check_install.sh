#!/bin/sh
# Installs the last commit from its git URL, outside the checkout, and runs the main job compiled.
# (`make test` covers the other route: it installs a built wheel.)
set -eu

checkout=$(git rev-parse --show-toplevel)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
python3 -m venv venv
venv/bin/pip install --quiet "git+file://$checkout"
venv/bin/gcnsched submit "$checkout"/examples/*.ll --no-cache --json result.json
venv/bin/python -c '
import json
result = json.load(open("result.json"))
assert result["run"]["compiled"], "the core is not compiled"
print(len(result["functions"]), "rows from the compiled core")'
