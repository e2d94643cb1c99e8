"""One module per command. Each has an `app`, and imports the library inside its functions to keep --help fast."""
