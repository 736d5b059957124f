"""Who wrote one commit's lines: edits claim them, and each goes to its best claim."""
