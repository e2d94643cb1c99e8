"""The artefact classifier of Lauridsen 2020, kept to compare our own with."""
