"""Scheduling regions and their dependence graphs."""
