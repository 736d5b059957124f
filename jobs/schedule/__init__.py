"""Running `sync` unattended: `install` has the use cases, and each scheduler has a module."""
