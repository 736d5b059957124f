"""Making a folder with the files as they stood after a turn.

`calls` reads what the session did. `events` says what a call did to files, with the changes that
`suspects` says its command may have made, and `timeline` sorts that by file. `base` chooses a commit
from `history`, `replay` works out one file's content and how sure it is, and `files` does so for the
tree. `folder` writes the result, and `job` directs them.
"""
