"""Test hearing-aid firmware against acoustic feedback: the library under the plugin and the command."""
