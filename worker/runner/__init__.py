"""The long-lived child processes that run the stages, and the local pool of them."""
