"""Reading the LLVM IR that MIR embeds."""
