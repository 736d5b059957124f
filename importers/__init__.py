"""One package per agent: find its files, read them into rows, put them back."""
