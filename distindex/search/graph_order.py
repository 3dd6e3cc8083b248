"""Orders the nodes of a query's graph. `nodes` leaves out the root, and its order breaks ties."""

from collections.abc import Sequence

import numpy as np

Graph = dict[int, dict[int, float]]  # node -> neighbour -> weight, both ways

DAMPING = 0.85


def by_density(graph: Graph, root: int, nodes: Sequence[int]) -> list[int]:
    """Greedily add the node that has the most weight to those already taken."""
    pull, taken, newest = dict.fromkeys(nodes, 0.0), [], root
    while pull:
        for other in graph[newest].keys() & pull.keys():
            pull[other] += graph[newest][other]
        newest = max(pull, key=pull.__getitem__)
        taken.append(newest)
        del pull[newest]
    return taken


def by_pagerank(graph: Graph, root: int, nodes: Sequence[int]) -> list[int]:
    """By the time that a random walk, which restarts at the root, spends on each."""
    if not nodes:
        return []
    everyone = [root, *nodes]
    weights = np.array([[graph[node].get(other, 0) for other in everyone] for node in everyone])
    steps = weights / weights.sum(1, keepdims=True)
    identity = np.eye(len(everyone))
    visits = np.linalg.solve(identity - DAMPING * steps.T, identity[0])
    return [nodes[position] for position in np.argsort(-visits[1:].round(12), kind="stable")]
