"""From a take to its readings: alignment, validity, detection and measures."""
