"""Stock compilers under the flags of `gcnsched flags`."""

import re
import shlex
import subprocess

from tests.support.cli import gcnsched
from tests.support.core import load
from tests.support.llc import lower, tool
from worker.plugin.build import plugin_for
from worker.plugin.host import find_host
from worker.plugin.links import link_for

ONLY_THE_SCHEDULER = ("-x=mir", "-run-pass=machine-scheduler", "-verify-machineinstrs")


def flags_for(file, compiler):
    done = gcnsched("flags", file, "--compiler", tool(compiler), "--remarks")
    (line,) = done.stdout.splitlines()
    return shlex.split(line)


def run(*command, cwd=None, stdin=None, status=0):
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, cwd=cwd)
    assert status in (None, done.returncode), done.stderr[-3000:]
    return done


def outcomes(done):
    """By function: applied, stale or refused."""
    return dict(re.findall(r"gcnsched: (\S+): schedule (\w+)", done.stdout + done.stderr))


def llc_with(schedules, text, mcpu, *flags):
    """llc 22 on IR or MIR, given lines of a schedule file without their checksums."""
    host = find_host(tool("llc-22"))
    with link_for(plugin_for(host), schedules) as link:
        ours = host.flags(link, remarks=True)
        return run(host.program, "-O3", f"-mcpu={mcpu}", *ours, *flags, "-o", "-", stdin=text)


def identities(text, mcpu, *flags):
    """By function, how its line must start."""
    done = llc_with([], text, mcpu, "-misched=gcnsched-identify", *flags)
    return dict(re.findall(r"^gcnsched-function (\S+) (.*)$", done.stderr, re.MULTILINE))


def unchanged_orders(ir, mcpu):
    """A line for each function, of one block, that leaves its instructions as they stand."""
    starts, (scheduler, documents) = identities(ir, mcpu), load(lower(ir, mcpu), mcpu)
    return [f"{starts[d.name]} 0-{scheduler.analyse(d).function.size() - 1}" for d in documents]
