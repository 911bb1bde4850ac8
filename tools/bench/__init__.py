"""Times gcnsched beside its peers: `python -m tools.bench CORPUS`."""
