"""Short ways into the scheduling core."""

from hypothesis import HealthCheck, settings
from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.dag.function_analysis import VerifiedSchedule
from scheduler_core.driver.pipeline import ModuleScheduler
from scheduler_core.errors import IllegalScheduleError
from scheduler_core.mir.module import split_module
from scheduler_core.options import STRATEGIES, Options, ordering_strategies
from scheduler_core.target.module_target import ModuleTarget
from tests.support.mir_module import mir_module

WITH_ORDERS = ordering_strategies(STRATEGIES)
SCHEDULERS = tuple(strategy for strategy in WITH_ORDERS if strategy != "none")


def examples(count):
    """Hypothesis settings under which every run tries the same examples."""
    return settings(
        max_examples=count,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


def load(text, mcpu="gfx942", **options):
    """A scheduler for MIR text, and its functions' documents."""
    module = split_module(text)
    scheduler = ModuleScheduler(
        module, module="m", target=ModuleTarget(mcpu), options=Options(**options)
    )
    return scheduler, module.documents


def analyse(text, mcpu="gfx942"):
    scheduler, (document,) = load(text, mcpu)
    return scheduler.analyse(document)


def analyse_body(body, mcpu="gfx942"):
    return analyse(mir_module({"f": body}, mcpu), mcpu)


def evaluate(text, mcpu="gfx942", **options):
    scheduler, (document,) = load(text, mcpu, **options)
    return scheduler.evaluate(document)


def checked(analysis, order):
    """The function's text in this order. Raises IllegalScheduleError."""
    return VerifiedSchedule(analysis, vec[i64](list(order))).text()


def is_accepted(analysis, order):
    try:
        checked(analysis, order)
    except IllegalScheduleError:
        return False
    return True


def successors(graph, node):
    links = graph.successors
    return [links.node[edge] for edge in range(links.start[node], links.start[node + 1])]


def must_precede(analysis, earlier, later):
    """Whether a boundary, or a path in the graph, keeps two instructions in order."""
    for graph in analysis.graphs():
        first = graph.region.first
        if first <= earlier and later < graph.region.end:
            reached, pending = set(), [earlier - first]
            while pending:
                found = set(successors(graph, pending.pop())) - reached
                reached |= found
                pending += found
            return later - first in reached
    return True


def random_nodes(graph, random):
    """A topological order. Its bias to the latest ready node carries instructions far."""
    waiting = list(graph.predecessors.counts())
    ready = [node for node in range(graph.size) if waiting[node] == 0]
    order, bias = [], random.random()
    while ready:
        order.append(max(ready) if random.random() < bias else random.choice(ready))
        ready.remove(order[-1])
        for later in successors(graph, order[-1]):
            waiting[later] -= 1
            if waiting[later] == 0:
                ready.append(later)
    return order


def random_order(analysis, random):
    """An order of the whole function that its graphs allow."""
    order = list(range(analysis.function.size()))
    for graph in analysis.graphs():
        first = graph.region.first
        order[first : graph.region.end] = [first + node for node in random_nodes(graph, random)]
    return order
