"""Two versions of a kernel's final code, side by side."""
