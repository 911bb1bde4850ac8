"""The search behind `best`, with its lower bound and its verdict."""
