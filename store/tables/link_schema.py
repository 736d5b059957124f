"""The tables that linking fills. The views over them are in `link_views`."""

from hindlog.store.tables.schema import BOOL, INT, REAL, TEXT, TIME, Table, columns

SESSION = ("session_id", TEXT, "The top-level session, credited with its subagents' work")
REPO = ("repo", TEXT, "host/owner/name from the remote, else local/<root commit>")
_SHA = ("sha", TEXT, "The commit's full hash")
NUMBER = ("number", INT, "The PR's number")
_ROLE = ("role", TEXT, "author or reviewer")
TURN = ("turn", INT, "The top-level session's turn: root_turn in the event tables")
TITLE = ("title", TEXT, "Its title")
URL = ("url", TEXT, "Its page on the forge")
MERGED_AT = ("merged_at", TIME, "When it was merged")
OUTCOME = (
    "outcome",
    TEXT,
    "merged_pr, unmerged_pr, default_branch (committed there without a PR), "
    "branch (committed elsewhere) or none (led to no commit or PR)",
)
ITEM = (
    REPO,
    ("number", INT, "The PR, if any"),
    ("role", TEXT, "reviewer, or author: that includes planning a PR and seeing it through"),
    OUTCOME,
)
CALLER = ("call_session_id", TEXT, "The session or subagent that responded: usage.session_id")
_SHARE_BEFORE = ("share_before", REAL, "The sum of the shares before it, to divide tokens exactly")
_LINK = columns(
    _ROLE,
    ("confidence", TEXT, "proven or likely"),
    ("evidence", TEXT, "Why we think so, in plain words"),
    ("first_turn", INT, "The first turn involved"),
    ("last_turn", INT, "The last turn involved"),
    ("method", TEXT, "commit_call, lines, files, pr_create, pr_link, review or given"),
    ("lines_matched", INT, "How many of lines_total the session wrote"),
    ("lines_total", INT, "The lines added, but for blank and trivial ones"),
    ("review_turn", INT, "For an author that also reviewed what others wrote: in which turn, last"),
)

REPOSITORIES = Table(
    "repositories",
    "One row per clone of a repository",
    columns(
        REPO,
        ("host", TEXT, "The machine that has the clone"),
        ("path", TEXT, "Its main working tree, or its folder if it is bare; it may be gone"),
        ("default_branch", TEXT, "The branch that work lands on"),
    ),
)

SESSION_REPOS = Table(
    "session_repos",
    "One row per session and repository that it worked in",
    columns(
        SESSION,
        REPO,
        (
            "placed_by",
            TEXT,
            "directory, remote, hashes, lines, branch, parent_folder, neighbour or given",
        ),
    ),
)

SESSION_CHECKOUTS = Table(
    "session_checkouts",
    "One row per session and working tree, to turn its paths into the repository's",
    columns(
        SESSION,
        REPO,
        ("directory", TEXT, "The top of the working tree as the session saw it, with / only"),
    ),
)

COMMITS = Table(
    "commits",
    "One row per commit since the day before the oldest session",
    columns(
        REPO,
        _SHA,
        ("author", TEXT, "The author's name"),
        ("authored_at", TIME, "When it was first made"),
        ("subject", TEXT, "The first line of its message"),
        ("author_email", TEXT, "The author's address"),
        ("committed_at", TIME, "When this copy was made"),
        (
            "original_sha",
            TEXT,
            "The earliest known copy; the same after amend, rebase, cherry-pick",
        ),
        ("is_merge", BOOL, "It has several parents"),
        ("on_default_branch", BOOL, "The default branch held it when last seen"),
    ),
)

PULL_REQUESTS = Table(
    "pull_requests",
    "One row per PR",
    columns(
        REPO,
        NUMBER,
        TITLE,
        URL,
        ("state", TEXT, "merged, open or closed; NULL if unknown"),
        MERGED_AT,
        ("merge_sha", TEXT, "The merge or squash commit, or the last rebased one"),
        ("author", TEXT, "The forge's login, else the name on its commits"),
        ("head_ref", TEXT, "The branch that it came from"),
        ("is_mine", BOOL, "A session built it, or its author is one of your git identities"),
    ),
)

PR_COMMITS = Table(
    "pr_commits",
    "One row per PR and commit: originals, their copies, and the merge or squash commit",
    columns(
        REPO,
        NUMBER,
        _SHA,
        ("is_first", BOOL, "No PR that was merged earlier holds it, so this one gets the credit"),
    ),
)

COMMIT_LINKS = Table(
    "commit_links", "One row per session and commit", columns(SESSION, REPO, _SHA) + _LINK
)

PR_LINKS = Table("pr_links", "One row per session and PR", columns(SESSION, REPO, NUMBER) + _LINK)

LINK_CALLS = Table(
    "link_calls",
    "One row per link and call or prompt behind it. A row has either sha or number",
    columns(
        SESSION,
        REPO,
        ("sha", TEXT, "The commit, for a row of commit_links"),
        ("number", INT, "The PR, for a row of pr_links"),
        _ROLE,
        TURN,
        ("call_session_id", TEXT, "The session or subagent that made the call"),
        ("call_id", TEXT, "tool_calls.call_id, or messages.record_id for a prompt or pr_link"),
        ("lines_matched", INT, "How many of the added lines this call wrote"),
    ),
)

NEAR_MISSES = Table(
    "near_misses",
    "One row per session that came close to a commit that has no author link",
    columns(SESSION, REPO, _SHA, ("evidence", TEXT, "What fits, and what is lacking")),
)

TURN_ALLOCATIONS = Table(
    "turn_allocations",
    "One row per turn and thing that it went into. A turn's shares add up to 1, or it has no row",
    columns(
        SESSION,
        TURN,
        *ITEM,
        ("share", REAL, "This row's part of the turn's tokens"),
        _SHARE_BEFORE,
    ),
)

STRETCH_ALLOCATIONS = Table(
    "stretch_allocations",
    "For a turn whose responses went to different things, one row per run of them and thing. "
    "response_costs puts this and turn_allocations together",
    columns(
        SESSION,
        TURN,
        CALLER,
        ("from_seq", INT, "The stretch has its responses from this seq on"),
        ("until_seq", INT, "And before this one; NULL up to the turn's end"),
        *ITEM,
        ("share", REAL, "This row's part of each response"),
        _SHARE_BEFORE,
    ),
)

_LOGIN = ("author", TEXT, "The forge's login; NULL for a deleted account")
_BODY = ("body", TEXT, "Its text")

PR_DETAILS = Table(
    "pr_details",
    "One row per PR that the forge has told of, with what pull_requests lacks",
    columns(
        REPO,
        NUMBER,
        ("head_sha", TEXT, "Its last commit"),
        ("base_ref", TEXT, "The branch that it goes into"),
        ("body", TEXT, "Its description"),
        ("is_draft", BOOL, "It is not yet marked as ready"),
        ("is_from_fork", BOOL, "head_ref is a branch of another repository"),
        (
            "review_decision",
            TEXT,
            "approved, changes_requested or review_required; NULL if no rule asks for reviews",
        ),
        (
            "ci",
            TEXT,
            "The checks of head_sha together: pass, fail, pending, or none if it has none",
        ),
        ("opened_at", TIME, "When it was opened"),
    ),
)

PR_REVIEWS = Table(
    "pr_reviews",
    "One row per review submitted on the forge",
    columns(
        REPO,
        NUMBER,
        _LOGIN,
        ("submitted_at", TIME, "When it was submitted"),
        ("state", TEXT, "approved, changes_requested, commented or dismissed"),
        ("sha", TEXT, "The commit that was reviewed"),
        _BODY,
        URL,
    ),
)

PR_COMMENTS = Table(
    "pr_comments",
    "One row per comment on a PR: on its lines, or in its conversation",
    columns(
        REPO,
        NUMBER,
        _LOGIN,
        ("created_at", TIME, "When it was written"),
        ("thread", INT, "From 1 in each PR; a thread's first comment is the finding"),
        ("path", TEXT, "The thread's file. NULL in the conversation, which has no threads"),
        ("line", INT, "The thread's line; if that is outdated, the line that it began on"),
        ("is_resolved", BOOL, "The thread was marked as resolved"),
        ("is_outdated", BOOL, "The thread's lines have changed since"),
        _BODY,
        URL,
    ),
)

PR_CHECKS = Table(
    "pr_checks",
    "One row per check or status of a PR's last commit",
    columns(
        REPO,
        NUMBER,
        _SHA,
        ("workflow", TEXT, "The workflow of GitHub Actions, if it is a job of one"),
        ("name", TEXT, "The check's name"),
        ("result", TEXT, "pass, fail, pending or skipped"),
        ("conclusion", TEXT, "The forge's own word, such as timed_out or queued"),
        ("finished_at", TIME, "When it ended"),
        URL,
    ),
)

ISSUES = Table(
    "issues",
    "One row per issue that the forge told of or that has a link. Without a forge it is only a number",
    columns(
        REPO,
        ("number", INT, "The issue's number"),
        TITLE,
        URL,
        ("state", TEXT, "open or closed"),
        _LOGIN,
        ("opened_at", TIME, "When it was opened"),
        ("closed_at", TIME, "When it was closed"),
        _BODY,
    ),
)

ISSUE_LINKS = Table(
    "issue_links",
    "One row per issue and PR or session that worked on it. A row has either number or session_id",
    columns(
        ("issue_repo", TEXT, "issues.repo"),
        ("issue", INT, "issues.number"),
        ("repo", TEXT, "The repository of the PR or the session"),
        NUMBER,
        SESSION,
        ("turn", INT, "The session's first turn that names the issue, if any does"),
        ("method", TEXT, "The surest that applies: closes, branch or prompt"),
        ("evidence", TEXT, "Why we think so, in plain words"),
    ),
)

LINK_TABLES: tuple[Table, ...] = (
    REPOSITORIES,
    SESSION_REPOS,
    SESSION_CHECKOUTS,
    COMMITS,
    PULL_REQUESTS,
    PR_COMMITS,
    COMMIT_LINKS,
    PR_LINKS,
    LINK_CALLS,
    NEAR_MISSES,
    TURN_ALLOCATIONS,
    PR_DETAILS,
    PR_REVIEWS,
    PR_COMMENTS,
    PR_CHECKS,
    ISSUES,
    ISSUE_LINKS,
    STRETCH_ALLOCATIONS,
)
