"""Re-ranks by k-reciprocal neighbour graphs, one a channel, added up (Zhang et al., 2012).

Graphs grow outwards from each query, with one batch of searches a layer, so only the neighbours of
images near a query are ever looked up.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ..config import GraphSettings
from .graph_order import Graph, by_density, by_pagerank
from .ranking import NO_ROW, Ranking, padded
from .scoring import Queries
from .shard_group import ShardGroup
from .stages import Ranked, Search

Neighbourhoods = dict[int, set[int]]  # node -> itself and its nearest


def rerank_by_graph(search: Search, ranked: Ranked) -> Ranked:
    """The graph's images come first. Scores stay in their places, so that they still fall."""
    settings, shards, head = search.config.graph, search.shards, ranked.head
    roots = search.own.tolist()  # a query that is not indexed is the node NO_ROW
    graphs: list[Graph] = [defaultdict(lambda: defaultdict(float)) for _ in roots]
    for name, weights in ranked.queries.weights.items():
        grown = _grow(shards, ranked.queries.alone(name), search.own, settings)
        for graph, weight, (hops, near) in zip(graphs, weights, grown, strict=True):
            for node, other, strength in _edges(hops, near, settings.decay):
                graph[node][other] += weight * strength

    nodes = padded(
        [
            sorted({*graph, *row.tolist()} - {NO_ROW})
            for graph, row in zip(graphs, head.addresses, strict=True)
        ]
    )
    by_score = shards.rank(ranked.queries, nodes, nodes.shape[1]).addresses
    order = by_density if settings.ranking == "density" else by_pagerank
    rows = []
    for graph, root, scored, earlier in zip(
        graphs, roots, by_score.tolist(), head.addresses.tolist(), strict=True
    ):
        first = order(
            graph, root, [node for node in scored if node in graph and node not in (root, NO_ROW)]
        )
        rows.append(
            [row for row in dict.fromkeys([root, *first, *earlier]) if row != NO_ROW][
                : len(earlier)
            ]
        )
    addresses = np.array(rows)
    return replace(ranked, head=Ranking(addresses, head.scores, shards.ids(addresses)))


def _grow(
    shards: ShardGroup, queries: Queries, roots: np.ndarray, settings: GraphSettings
) -> Iterable[tuple[dict[int, int], Neighbourhoods]]:
    """For each query, in one channel: its nodes with their hops, and their neighbourhoods."""
    finder = _NeighbourFinder(shards, queries, roots, settings.neighbours)
    hops = [{root: 0} for root in roots.tolist()]
    for layer in range(settings.layers):
        steps = [
            [
                (node, other)
                for node, hop in reached.items()
                if hop == layer
                for other in near[node]
                if other not in reached
            ]
            for reached, near in zip(hops, finder.found, strict=True)
        ]
        finder.look_up([sorted({other for _, other in pairs}) for pairs in steps])
        for reached, near, pairs in zip(hops, finder.found, steps, strict=True):
            reached |= {other: layer + 1 for node, other in pairs if node in near[other]}
    return zip(hops, finder.found, strict=True)


def _edges(
    hops: dict[int, int], near: Neighbourhoods, decay: float
) -> Iterable[tuple[int, int, float]]:
    for node in sorted(hops):
        for other in sorted(near[node] & hops.keys() - {node}):
            if node in near[other]:
                jaccard = len(near[node] & near[other]) / len(near[node] | near[other])
                yield node, other, decay ** max(hops[node], hops[other]) * jaccard


class _NeighbourFinder:
    """Neighbourhoods in one channel as each query sees them, with itself added to the index."""

    def __init__(self, shards: ShardGroup, queries: Queries, roots: np.ndarray, size: int) -> None:
        self._shards, self._queries, self._roots = shards, queries, roots
        self._others = min(size, shards.images) - 1
        self._nearest: dict[int, tuple[list[int], list[float]]] = {}
        self.found: list[Neighbourhoods] = [
            {root: {root, *others}}
            for root, (others, _) in zip(roots.tolist(), self._search(queries, roots), strict=True)
        ]

    def look_up(self, wanted: Sequence[Sequence[int]]) -> None:
        if new := sorted({node for nodes in wanted for node in nodes} - self._nearest.keys()):
            [channel], addresses = self._queries.weights, np.array(new)
            stored = Queries.in_space(self._shards.channels(addresses, [channel]), {channel: 1})
            self._nearest.update(zip(new, self._search(stored, addresses), strict=True))
        to_query = self._shards.score(self._queries, padded(wanted))
        for near, root, nodes, scores in zip(
            self.found, self._roots, wanted, to_query, strict=True
        ):
            for node, score in zip(nodes, scores, strict=False):
                others, other_scores = self._nearest[node]
                displaces_last = root == NO_ROW and score > other_scores[-1]
                near[node] = {node, *others[:-1], NO_ROW} if displaces_last else {node, *others}

    def _search(self, queries: Queries, own: np.ndarray) -> list[tuple[list[int], list[float]]]:
        """An empty channel scores 0 with everything, and has no neighbours."""
        nearest = self._shards.search(queries, self._others + 1).without(own, self._others)
        [values] = queries.channels.values()
        return [
            (addresses if filled else [], scores)
            for addresses, scores, filled in zip(
                nearest.addresses.tolist(),
                nearest.scores.tolist(),
                np.count_nonzero(values, 1),
                strict=True,
            )
        ]
