"""The test box: an aid that is sealed to a coupler, with a reference microphone beside it."""
