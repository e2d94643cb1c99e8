"""The artefact classifier of Lauridsen 2020, kept as the yardstick for our own."""
