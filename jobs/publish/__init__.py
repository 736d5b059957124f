"""`publish`: the linked turns of sessions, redacted, as git objects beside the code."""
