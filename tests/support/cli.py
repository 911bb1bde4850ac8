"""Drive the real command line in a process of its own."""

import json
import os
import shlex
import subprocess
import sys

# -P: the working directory must not decide which packages are tested.
COMMAND = (sys.executable, "-P", "-m", "submit")
PATIENCE_SECONDS = 300


def start_gcnsched(*arguments, env=None, **options):
    """A running `gcnsched`, with text pipes unless `options` says otherwise."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.Popen(command, env=os.environ | (env or {}), **options)


def gcnsched(*arguments, status=0, stdin=b"", env=None, cwd=None):
    """Run to the end and return the finished process. `status=None` accepts any exit status."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        capture_output=True,
        env=os.environ | (env or {}),
        cwd=cwd,
        timeout=PATIENCE_SECONDS,
        check=False,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert status in (None, done.returncode), f"exit {done.returncode}\n{done.stderr[-3000:]}"
    return done


def in_shell(rest, *arguments):
    """`rest` follows the command, as a redirection or a pipe does."""
    script = f"set -o pipefail; {shlex.join([*COMMAND, *map(str, arguments)])} {rest}"
    return subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=False)


def submit(*arguments, **options):
    """The result file of `gcnsched submit`, parsed."""
    return json.loads(gcnsched("submit", *arguments, "--json", "-", **options).stdout)


def rows_by_name(report):
    rows = {row["name"]: row for row in report["functions"]}
    assert len(rows) == len(report["functions"]), "more than one row for a name"
    return rows


def stable_rows(report):
    """The rows without the fields that may differ between runs."""
    varying = ("timing", "mir", "asm", "reproducer")
    return [{k: v for k, v in row.items() if k not in varying} for row in report["functions"]]
