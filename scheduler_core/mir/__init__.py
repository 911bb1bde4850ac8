"""Reading and writing LLVM's machine IR."""
