"""Whether a run may be signed off, and the bundle of evidence that goes with it."""
