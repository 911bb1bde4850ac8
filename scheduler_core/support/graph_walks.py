"""Walks over a graph given as each node's successors. None recurses: call chains can be deep."""


def reverse(edges: list[list[int]]) -> list[list[int]]:
    predecessors: list[list[int]] = [[] for _ in edges]
    for node, successors in enumerate(edges):
        for successor in successors:
            predecessors[successor].append(node)
    return predecessors


def reachable(edges: list[list[int]], roots: list[int]) -> set[int]:
    found = set(roots)
    pending = list(found)
    while pending:
        for successor in edges[pending.pop()]:
            if successor not in found:
                found.add(successor)
                pending.append(successor)
    return found


def strongly_connected(edges: list[list[int]], roots: list[int]) -> list[list[int]]:
    """Tarjan's components, successors first; the members of each in the order they were reached."""
    finished = len(edges) + 1
    position = [0] * len(edges)  # on `stack`, counted from 1; 0 until reached
    lowest = [0] * len(edges)
    next_edge = [0] * len(edges)
    stack: list[int] = []
    components: list[list[int]] = []
    for root in roots:
        path = [] if position[root] else [root]
        while path:
            node = path[-1]
            if position[node] == 0:
                stack.append(node)
                position[node] = lowest[node] = len(stack)
            if next_edge[node] < len(edges[node]):
                successor = edges[node][next_edge[node]]
                if position[successor] == 0:
                    path.append(successor)
                else:
                    lowest[node] = min(lowest[node], lowest[successor])
                    next_edge[node] += 1
                continue
            path.pop()
            if lowest[node] == position[node]:
                components.append(stack[position[node] - 1 :])
                del stack[position[node] - 1 :]
                for member in components[-1]:
                    lowest[member] = finished
    return components
