"""Running LLVM, and reading what it prints."""
