"""The listening review, in which a person judges what the detector marked. It changes no verdict."""
