"""A model of the time that a kernel takes, with all the waves that share a SIMD."""
