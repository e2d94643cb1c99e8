"""One module per command. Each has an `app`, and imports inside its functions to keep --help fast."""
