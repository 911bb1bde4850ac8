"""The machine model: what instructions cost, how long a wave takes, and what allocation needs."""
