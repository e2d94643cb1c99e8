"""Takes that a person accepted as the standard."""
