"""Query-adaptive late fusion (Zheng et al., 2015).

A channel that has found a query's matches has an L-shaped curve of scores: a few high ones, then
the tail that unrelated images give. It gets a weight by how little is left once that tail is gone.
"""

from collections.abc import Mapping

import numpy as np

from .ranking import Ranking, padded
from .scoring import Queries
from .shard_group import ShardGroup

NEAREST_REFERENCES = 10


def curve_areas(curves: np.ndarray, references: np.ndarray) -> np.ndarray:
    """The area under each curve [queries, ranks], less its nearest references and scaled to 0-1."""
    distances = (references**2).sum(1) - 2 * curves @ references.T
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :NEAREST_REFERENCES]
    rest = curves - references[nearest].mean(1)
    rest -= rest.min(1, keepdims=True)
    height = rest.max(1, keepdims=True)
    return np.divide(rest, height, out=np.ones_like(rest), where=height > 0).sum(1)


def fuse_adaptively(
    shards: ShardGroup,
    queries: Queries,
    own: np.ndarray,
    references: Mapping[str, np.ndarray],
    depth: int,
) -> tuple[Queries, Ranking]:
    """The queries with weights of their own, and the best `depth` of all channels' candidates.

    The weights that the queries come with scale the adaptive ones.
    """
    weights, candidates = dict(queries.weights), []
    for name, prior in queries.weights.items():
        length = min(references[name].shape[1], shards.images - 1)
        ranking = shards.search(queries.alone(name), max(length + 1, depth))
        candidates.append(ranking.addresses)
        if length > 1:
            curves = ranking.without(own, length).scores
            weights[name] = prior / curve_areas(
                curves, references[name][:, :length].astype(np.float64)
            )
    total = sum(weights.values())
    fused = Queries(
        queries.channels, {name: weight / total for name, weight in weights.items()}, product=True
    )
    if depth == 0:
        return fused, Ranking.empty(len(queries), 0)
    union = padded([np.unique(row).tolist() for row in np.hstack(candidates)])
    return fused, shards.rank(fused, union, min(depth, shards.images))
