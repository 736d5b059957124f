"""What `why` and `blame` share: from a line to its commit, its sessions, their turns and prompts."""
