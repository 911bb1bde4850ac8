"""What happens to one shard: it is lowered, scheduled, verified and emitted."""
