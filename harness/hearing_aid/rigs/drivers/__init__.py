"""Aid control and hand movement on a real bench."""
