"""Users' files, in whatever form they come, as modules ready to shard."""

from submit.inputs.load import load_sources
from submit.inputs.problems import Problems
from submit.inputs.toolchains import Toolchains

__all__ = ["Problems", "Toolchains", "load_sources"]
