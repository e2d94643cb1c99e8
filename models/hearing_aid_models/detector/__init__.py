"""Our detector: a small network that compares each ear with what it should have sounded like."""
