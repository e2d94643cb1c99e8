"""Built-in scenarios, their audio and the demo project."""
