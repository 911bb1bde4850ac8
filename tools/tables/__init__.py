"""Generates the instruction tables of `scheduler_core.target` from an installed LLVM."""
