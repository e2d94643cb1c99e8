"""What turns measures into verdicts."""
