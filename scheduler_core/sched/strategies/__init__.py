"""The greedy strategies, each with the aim of its namesake in LLVM."""
