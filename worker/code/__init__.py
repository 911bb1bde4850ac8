"""Code that is already compiled: its kernels, their figures and their instructions."""
