"""Reference curves for query-adaptive fusion: how scores fall among unrelated images."""

import torch

CURVES = 1000
RANKS = 400
# A collection that trains on itself holds matches, which would pass for the tail.
LIKELY_MATCHES = 8


def reference_curves(vectors: torch.Tensor, may_be_related: bool, seed: int) -> torch.Tensor:
    """Falling scores [up to CURVES, up to RANKS] of sampled vectors against the others."""
    picks = torch.randperm(len(vectors), generator=torch.Generator().manual_seed(seed))[:CURVES]
    skipped = 1 + LIKELY_MATCHES * may_be_related  # the first is the vector itself
    return (vectors[picks] @ vectors.T).topk(min(skipped + RANKS, len(vectors))).values[:, skipped:]
