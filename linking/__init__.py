"""Git and forge facts, and the matcher. Reads tables, never transcripts."""
