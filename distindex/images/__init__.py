"""Image sources, decoding and resizing."""
