"""The proof that two versions of a kernel compute the same values. See `equivalence`."""
