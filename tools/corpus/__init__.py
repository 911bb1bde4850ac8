"""Builds corpora of real AMDGPU modules from Debian 12 and PyPI packages."""
