"""Why one function runs the waves that it does, and what would raise them."""
