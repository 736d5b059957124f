"""One module per use case. docs/api.md names the functions that are public."""
