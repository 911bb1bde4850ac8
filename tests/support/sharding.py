"""Modules and shards for the tests of sharding."""

import re
import subprocess

from scheduler_core.mir.module import split_module
from submit.plan import plan
from submit.source import Source
from tests.support.llc import tool
from worker.messages import Job

TRIPLE = 'target triple = "amdgcn-amd-amdhsa"\n'


def printed(ir):
    """The module as LLVM prints it, which also verifies it."""
    done = subprocess.run([tool("opt-22"), "-S"], input=ir, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert not done.stderr, done.stderr  # such as "ignoring invalid debug info"
    return done.stdout


def source(text, name="m.ll", mcpu="gfx90a", **fields):
    kind = "mir" if re.search(r"^---", text, re.MULTILINE) else "ir"
    return Source(name=name, origin=name, kind=kind, text=text, mcpu=mcpu, **fields)


def shards(text, *, verify=False, **options):
    return list(plan([source(text)], Job(verify=verify), **options))


def owned(shard):
    return [name for unit in shard.units for name in unit.functions]


def machine_code(mir):
    """Each function's document, apart from the numbers and addresses of metadata nodes."""
    return {
        document.name: re.sub(r"![0-9]+|<0x[0-9a-f]+>", "!", document.text)
        for document in split_module(mir).documents
    }
