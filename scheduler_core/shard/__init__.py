"""Cutting a module into self-contained shards that compile as they would in the whole."""
