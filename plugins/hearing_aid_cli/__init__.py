"""The `hearing-aid` command."""
