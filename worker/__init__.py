"""Turning shards into rows: LLVM toolchains, runners and the Redis service."""
