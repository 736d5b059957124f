"""Merging one archive into another: where archives lie, what each holds, and what must move."""
