"""Making a run, and keeping it on disk."""
