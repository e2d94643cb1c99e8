"""Labelling existing recordings."""
