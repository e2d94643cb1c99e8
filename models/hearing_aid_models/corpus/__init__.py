"""Labelled takes from the simulator, varied widely: the detector generalises only as far as they do."""
