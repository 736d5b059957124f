"""What the index holds."""

# People remember their own words best, and a subagent's least: they may never have read them.
KINDS = {"prompt": 4, "feedback": 4, "command": 4, "reply": 2, "plan": 2, "delegation": 1}
"""The kinds of message that are indexed, and how much one mention of a word in them weighs."""
FILE = "search.sqlite"
WEIGHTS = (1, 2, 4, 6, 10, 16, 32)
"""How much a turn can speak of a word. Each has a column of `words`, in which such words stand.

Ranking needs no more than that, and the words' positions would double the file.
"""
ABOUT = 0
"""The number of the turn that stands for a session's title, branch, commit subjects and PRs."""

# An index is made again only if this text changes. So change it, if only in a comment, whenever
# the same turn would get other words or weights: a scan trusts the index to have them all.
SCHEMA = f"""
CREATE VIRTUAL TABLE words USING fts5(
    {", ".join(f"w{weight}" for weight in WEIGHTS)},
    content = '', detail = column, columnsize = 0, tokenize = ascii
);
-- FTS5's own list of the terms would read every occurrence too.
CREATE TABLE vocabulary (term PRIMARY KEY) WITHOUT ROWID;
CREATE VIRTUAL TABLE occurrences USING fts5vocab(words, instance);
-- A row of `words` cannot be deleted. It counts only while `turns` has its id, which is never reused.
-- If `unranked` is NULL, some of the turn's text was left out, and it may hold any word.
CREATE TABLE turns (id INTEGER PRIMARY KEY AUTOINCREMENT, session, turn, digest, length, unranked);
CREATE TABLE sessions (id INTEGER PRIMARY KEY, session_id, part, length);
-- A checksum of the names of the files in which each session has links.
CREATE TABLE link_files (session_id PRIMARY KEY, checksum) WITHOUT ROWID;
CREATE TABLE indexed_files (name);
"""
