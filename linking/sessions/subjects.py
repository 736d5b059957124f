"""The subjects of the commits that a call made, and the time in which it may have made them."""

import re

from hindlog.linking.sessions.activity import CallSite, CommitCall

CALL_SLACK_SECONDS = 120
"""Some agents stamp a call when it ends, and a hook may have run long before that."""
_TELLING_CHARS = 15
_QUOTING = re.compile(r"""[\s"'`\\]+""")
# The first line after `-m`, which may open a here-document: -m "$(cat <<'EOF'
_MESSAGE = re.compile(r"""\s-\w*m\s*["']?(?:\$\(cat\s*<<-?\s*\S+\s*)?([^\n"]+)""")


def span_of(call: CallSite) -> tuple[float, float]:
    return call.at - CALL_SLACK_SECONDS, call.ended_at + CALL_SLACK_SECONDS


def unquoted(text: str) -> str:
    """Without spaces, quotes and backslashes, which differ between a command and its commit."""
    return _QUOTING.sub("", text)


def is_telling(subject: str) -> bool:
    """Whether a subject is too particular to be shared by chance, as "wip" or "Fix tests" are."""
    return len(unquoted(subject)) >= _TELLING_CHARS


def subjects_made(commit_call: CommitCall) -> list[str]:
    """The telling ones, unquoted: as git printed them, or else as `-m` gave one."""
    if commit_call.from_report or not commit_call.words:
        return []
    subjects = [subject for _, subject in commit_call.printed]
    if not subjects and (message := _MESSAGE.search(commit_call.words)):
        subjects = [message[1].partition("' ")[0]]
    return [unquoted(subject) for subject in subjects if is_telling(subject)]
