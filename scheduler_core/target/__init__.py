"""What is known about each GPU: its limits, instructions and registers."""
