"""The mutation run: every legality guard is removed in turn, and some test must notice."""
