"""The HTTP service of `distindex serve`, and its page."""
