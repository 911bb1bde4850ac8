"""Times that a GPU has measured: reading traces, and finding their kernels among ours."""
