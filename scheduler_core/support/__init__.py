"""Containers and algorithms that know nothing of compilers."""
