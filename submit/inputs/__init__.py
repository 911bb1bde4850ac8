"""Users' files, in whatever form they come, as modules ready to shard."""

from submit.inputs.load import load_sources
from submit.inputs.problems import Problems

__all__ = ["Problems", "load_sources"]
