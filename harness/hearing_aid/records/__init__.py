"""What is stored, and how older formats are read."""
