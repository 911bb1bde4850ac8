"""What lies behind one function's figures: its peak of pressure, and the functions it may call."""
