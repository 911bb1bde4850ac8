"""`gcnsched tune`: the model chooses what to try, and the user's GPU what ships."""
