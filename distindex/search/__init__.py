"""Shards, and exact ranking across them."""
