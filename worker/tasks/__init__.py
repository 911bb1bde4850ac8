"""The kinds of work that a runner does, and what is left of each when it fails."""
