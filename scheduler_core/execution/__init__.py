"""Runs a kernel's final machine code for its branches and addresses."""
