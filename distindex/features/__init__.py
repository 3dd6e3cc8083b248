"""Extractors: each turns a batch of images into named channels."""
