"""Query expansion: add the best matches to the query, and search again."""

import numpy as np

from .scoring import Queries
from .stages import Ranked, Search


def expand(search: Search, ranked: Ranked) -> Ranked:
    """Each neighbour counts by max(score, 0) to the power alpha. A query's own row is not one."""
    settings, queries = (
        search.config.qe,
        Queries.in_space(ranked.queries.channels, search.config.weights),
    )
    count = min(settings.neighbours, search.shards.images - 1)
    neighbours = ranked.head.without(search.own, count).addresses
    if count == 0:
        return ranked
    weights = np.maximum(search.shards.score(queries, neighbours), 0) ** settings.alpha
    expanded = {}
    for name, values in search.shards.channels(neighbours.ravel(), list(queries.weights)).items():
        total = queries.channels[name] + (
            weights[..., None] * values.reshape(len(queries), count, -1)
        ).sum(1)
        expanded[name] = (
            total / np.maximum(np.linalg.norm(total, axis=1, keepdims=True), 1e-12)
        ).astype(np.float16)
    return search.first_stage(expanded)
