"""Files, the terminal and the cache, for every command."""
