"""The scheduling strategies, over one list scheduler and one stage driver."""
