"""Lane-exact liveness and register pressure."""
