"""Runs the commands of a user's build. Only a client does that, and never a cluster's worker."""
