"""One run: from sources to shards, and from their results to a report and its files."""
