"""Detectors, the volume learner, their training and their shipped weights."""
