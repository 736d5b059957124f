"""The linker's cache, by which a run redoes only what changed."""
