"""Searches for a case in which a new build is worse than the old one, and makes a scenario of it."""
