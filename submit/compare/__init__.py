"""What got worse or better between two runs, and at which stage of compilation."""
