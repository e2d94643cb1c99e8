"""Direct learning of the volume that a wearer prefers, after Zhou, Othman, Dajani and Aboulnasr."""
