"""The `best` strategy: search for less pressure, then for fewer cycles, with a bound to match."""
