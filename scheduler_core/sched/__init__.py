"""The list scheduler, and the stages and searches that are built on it."""
