"""Modules of IR or MIR, and the machines that they are for."""
