"""What the stages ask of a compiler, and one class for each kind that can answer."""
