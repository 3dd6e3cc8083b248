"""Ground truth, one protocol a file. `choice` picks the one that a TRUTH argument names."""
