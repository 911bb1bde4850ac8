"""The state of runs in Redis. Each change to it is one Lua script."""
