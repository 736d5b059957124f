"""What linking has learned from git and forges, kept because it may not be there later."""
