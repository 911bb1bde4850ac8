from hypothesis import given
from hypothesis import strategies as st

from scheduler_core.support.graph_walks import reachable, strongly_connected

graphs = st.integers(1, 9).flatmap(
    lambda size: st.lists(
        st.lists(st.integers(0, size - 1), max_size=3), min_size=size, max_size=size
    )
)


@given(graphs)
def test_components_are_the_nodes_that_reach_each_other_successors_first(edges):
    nodes = list(range(len(edges)))
    reach = [reachable(edges, [node]) for node in nodes]
    done = set()
    for component in strongly_connected(edges, nodes):
        first = component[0]
        assert set(component) == {node for node in reach[first] if first in reach[node]}
        assert done.isdisjoint(component)
        done.update(component)
        assert reach[first] <= done
    assert done == set(nodes)


def test_a_cycle_is_listed_from_where_the_walk_enters_it():
    assert strongly_connected([[1], [2], [0], [2]], [3, 0]) == [[2, 0, 1], [3]]


def test_a_chain_may_be_deeper_than_the_stack():
    size = 20_000
    chain = [[node + 1] for node in range(size - 1)] + [[]]
    assert strongly_connected(chain, [0]) == [[node] for node in reversed(range(size))]
