"""Benches, real and simulated: what plays and records, controls the aid and moves a hand."""
