"""Schedule files: reading and updating them, and the flags that apply them."""
