"""Users' files, in whatever form they come, as modules ready to shard."""

from submit.inputs.load import Problems, load_sources

__all__ = ["Problems", "load_sources"]
