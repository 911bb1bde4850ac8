"""The time of a whole launch, and what wastes it, from the waves that the executor has run."""
