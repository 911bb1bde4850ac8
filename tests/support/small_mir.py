"""Hand-written MIR: functions of one block, and what gcnsched and llc make of them."""

import re

from scheduler_core.driver.pipeline import ModuleScheduler
from scheduler_core.mir.module import split_module
from scheduler_core.options import Options
from scheduler_core.target.module_target import ModuleTarget
from tests.support.llc import run_llc


def mir_module(bodies):
    """The functions f0, f1, ..., each with these lines."""
    return "".join(
        f"---\nname: f{index}\ntracksRegLiveness: true\nbody: |\n  bb.0:\n"
        + "".join(f"    {line}\n" for line in lines)
        + "...\n"
        for index, lines in enumerate(bodies)
    )


def analyses(text, mcpu):
    module = split_module(text)
    scheduler = ModuleScheduler(
        module, module="small", target=ModuleTarget(mcpu), options=Options()
    )
    return [scheduler.analyse(document) for document in module.documents]


def llc_critical_paths(text, mcpu):
    """For functions of one region each."""
    flags = ("-run-pass=machine-scheduler", "-misched-dcpl", "-misched-cluster=0")
    stderr = run_llc(text, mcpu, *flags).stderr
    paths = dict(re.findall(r"^(f\d+):.*\nCritical Path\S* ?\S*: (\d+)", stderr, re.MULTILINE))
    return [int(length) for length in paths.values()]


def edges_of(graph):
    """(source, target, wait) for each edge, sources in topological order."""
    links = graph.successors
    return [
        (node, links.node[edge], links.wait[edge])
        for node in graph.input_order
        for edge in range(links.start[node], links.start[node + 1])
    ]
