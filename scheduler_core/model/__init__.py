"""What a schedule costs in cycles, registers and waves, and which of two is better."""
