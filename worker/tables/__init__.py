"""Instruction tables for an LLVM whose own are not in the package."""
