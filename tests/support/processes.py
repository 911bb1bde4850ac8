"""Finding the processes that a test started, however they were orphaned."""

import os
from pathlib import Path

MARK = "GCNSCHED_TEST_MARK"


def marked_processes(mark):
    """{pid: command line} of the live processes that inherited MARK=mark."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if f"{MARK}={mark}".encode() in (entry / "environ").read_bytes().split(b"\0"):
                found[int(entry.name)] = os.fsdecode((entry / "cmdline").read_bytes())
        except OSError:
            continue
    return found


def wrapped_llc(folder, script):
    """An llc that first runs these lines of shell."""
    path = folder / "llc"
    path.write_text(f'#!/bin/sh\n{script}\nexec llc-22 "$@"\n')
    path.chmod(0o755)
    return path
