"""The command line, inputs, runs and reports."""
