"""A closed-loop model of two hearing aids on a bench."""
