"""Modules and shards for the tests of sharding."""

import re
import subprocess

from scheduler_core.mir.module import split_module
from scheduler_core.target.module_target import ModuleTarget
from submit.inputs.source import Source
from submit.run.plan import plan
from tests.support.llc import tool
from worker.llvm.toolchain import Embedded
from worker.protocol import Job

TRIPLE = 'target triple = "amdgcn-amd-amdhsa"\n'


def printed(ir):
    """The module as LLVM prints it, which also verifies it."""
    done = subprocess.run([tool("opt-22"), "-S"], input=ir, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert not done.stderr, done.stderr  # such as "ignoring invalid debug info"
    return done.stdout


def source(text, name="m.ll", mcpu="gfx90a", **fields):
    kind = "mir" if re.search(r"^---", text, re.MULTILINE) else "ir"
    return Source(
        name=name,
        origin=name,
        kind=kind,
        text=text,
        target=ModuleTarget(mcpu, **fields),
        toolchain=Embedded(),
    )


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
