"""The memory-bound and wave-limiter analysis."""
