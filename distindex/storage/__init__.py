"""Stores, manifests and the index format."""
