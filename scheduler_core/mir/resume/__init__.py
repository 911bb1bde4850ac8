"""What llc needs in order to resume its own MIR correctly, and what it cannot be given."""
