"""Dividing each session's tokens among the works that they went into."""
