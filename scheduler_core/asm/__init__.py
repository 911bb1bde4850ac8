"""The one reader of assembly, kernel descriptors and metadata."""
