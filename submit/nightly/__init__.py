"""Named suites that run unattended, each held against its last good night."""
