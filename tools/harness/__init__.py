"""Running gcnsched and llc on a corpus, for the other tools."""
