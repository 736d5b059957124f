"""Markdown and HTML for other people to read. Transcript text only ever comes out as text.

`html` and `markdown` have the same building blocks. Redact values before passing them in.
"""
