"""Every table and column, with its type and meaning."""

from typing import NamedTuple

TEXT, INT, BOOL, TIME, REAL = "VARCHAR", "BIGINT", "BOOLEAN", "TIMESTAMPTZ", "DOUBLE"


class Column(NamedTuple):
    name: str
    type: str
    description: str


class Table(NamedTuple):
    """A stored table. Rows are tuples in column order, with times in milliseconds since 1970."""

    name: str
    description: str
    columns: tuple[Column, ...]


class View(NamedTuple):
    """A query over the tables."""

    name: str
    description: str
    columns: tuple[Column, ...]
    sql: str
    spark_sql: str | None = None
    """Only where `sql` is not valid in Spark too."""


def columns(*rows: tuple[str, str, str]) -> tuple[Column, ...]:
    return tuple(Column(*row) for row in rows)


_EVENT = columns(
    ("session_id", TEXT, "The session or subagent that did this"),
    ("ts", TIME, "When it happened"),
    ("seq", INT, "Order within the session, across the four event tables; has gaps"),
    ("turn", INT, "From 1, counting the session's asks; see messages.is_ask"),
    ("root_session_id", TEXT, "The top-level session"),
    ("root_turn", INT, "The top-level session's turn, so that subagents roll up"),
    ("undone", BOOL, "The user rolled it back"),
    ("source_sha256", TEXT, "The archived version that holds the record; see files.sha256"),
    ("source_offset", INT, "The record's byte offset in that version"),
)

SESSIONS = Table(
    "sessions",
    "One row per session or subagent",
    columns(
        ("session_id", TEXT, "The agent's own id; <parent id>/<agent id> for Claude subagents"),
        ("root_session_id", TEXT, "The top-level session; its own id unless it is a subagent"),
        ("parent_session_id", TEXT, "The session that started this subagent"),
        ("forked_from", TEXT, "The session whose history this one began with"),
        ("agent", TEXT, "claude-code, codex or opencode"),
        ("agent_version", TEXT, "The version of the client"),
        ("host", TEXT, "The machine that first archived it"),
        ("title", TEXT, "own_title, else what it was asked, without a preamble or a template"),
        ("cwd", TEXT, "The directory that it started in"),
        ("git_branch", TEXT, "The branch that it started on"),
        ("started_at", TIME, "Its first own event"),
        ("ended_at", TIME, "Its last own event"),
        ("forked_at", TIME, "Events of forked_from up to this time were inherited"),
        ("git_remote", TEXT, "The remote that the agent recorded, without user and password"),
        ("git_commit", TEXT, "The commit that the agent recorded at the start"),
        ("first_prompt", TEXT, "The first 200 characters of what it was first asked"),
        ("prompts", INT, "How many prompts were typed in it"),
        ("redacted", BOOL, "Only a redacted copy is archived"),
        ("own_title", TEXT, "The name that the user or the agent gave it"),
        ("turns", INT, "How many asks it has"),
    ),
)

MESSAGES = Table(
    "messages",
    "One row per piece of text",
    _EVENT
    + columns(
        ("record_id", TEXT, "Names the row within its session, for good"),
        (
            "kind",
            TEXT,
            "prompt (typed by a person), command (a slash or shell command that they typed), "
            "feedback (what they typed to refuse, approve or answer a tool call; starts no turn), "
            "reply, reasoning, delegation (a subagent's task), plan, summary, context, "
            "interrupt, error, pr_link, or stub (a record too large to read)",
        ),
        ("text", TEXT, "The text"),
        (
            "is_ask",
            BOOL,
            "It starts its turn: a prompt, a delegation, or a command or plan that set the agent "
            "to work",
        ),
    ),
)

TOOL_CALLS = Table(
    "tool_calls",
    "One row per tool call, with its result",
    _EVENT
    + columns(
        ("call_id", TEXT, "The agent's id for the call"),
        ("parent_call_id", TEXT, "The script that made this call, in Codex's code mode"),
        ("tool", TEXT, "The agent's name for the tool"),
        ("kind", TEXT, "shell, edit, read, search, subagent, web, plan, script, mcp or other"),
        ("input", TEXT, "The arguments, as JSON"),
        ("command", TEXT, "The command line of a shell call"),
        ("output", TEXT, "The result, spilled output included"),
        ("failed", BOOL, "It gave an error or a non-zero exit; NULL if no result was recorded"),
        ("exit_code", INT, "The command's exit status"),
        ("ended_at", TIME, "When the result came"),
        ("cwd", TEXT, "The directory that it ran in"),
        ("git_branch", TEXT, "The branch that the agent recorded at the time"),
        ("subagent_id", TEXT, "The session that a subagent call started"),
        ("refused", BOOL, "The user did not let it run; NULL if no result was recorded"),
        (
            "summary",
            TEXT,
            "What it was about, uncut: a path, a pattern, a question, a plan. "
            "NULL where command says it",
        ),
        (
            "tasks",
            TEXT,
            "What it did to the agent's task list, as JSON: op (set, add or update) and tasks, "
            "each with id, text and status. An update has only what it changed",
        ),
        ("subagent_type", TEXT, "The kind of subagent that it asked for"),
        ("old_argument", TEXT, "The key in input of the text that an edit replaces"),
        ("new_argument", TEXT, "The key in input of the text that takes its place"),
        (
            "questions",
            TEXT,
            "What it asked the user, as JSON: a list of question and options, each option with "
            "label, description and chosen. An answer in their own words is a feedback message",
        ),
        ("test_result", TEXT, "If it ran tests: pass, fail or unknown. See test_runs"),
        ("test_evidence", TEXT, "What that result rests on, in plain words"),
    ),
)

EDITS = Table(
    "edits",
    "One row per file changed by a successful call",
    _EVENT
    + columns(
        ("call_id", TEXT, "The call that changed it"),
        ("path", TEXT, "The absolute path; after a move, the new one"),
        ("op", TEXT, "add, update, delete or move"),
        ("via", TEXT, "tool or shell"),
        ("lines_added", INT, "How many lines it added"),
        ("lines_removed", INT, "How many lines it removed"),
        ("added", TEXT, "The added lines, joined by newlines"),
        ("removed", TEXT, "The removed lines, joined by newlines"),
        ("old_path", TEXT, "The path before a move"),
    ),
)

USAGE = Table(
    "usage",
    "One row per model response",
    _EVENT
    + columns(
        ("response_id", TEXT, "The provider's or the agent's id for the response"),
        ("model", TEXT, "The model that answered"),
        ("purpose", TEXT, "turn, compaction, or declined (an attempt that a fallback replaced)"),
        ("input_tokens", INT, "Input tokens, without cache reads and writes"),
        ("cache_read_tokens", INT, "Input tokens read from the cache"),
        ("cache_write_tokens", INT, "Input tokens written to the cache"),
        ("cache_write_1h_tokens", INT, "The part of cache_write_tokens kept for an hour"),
        ("output_tokens", INT, "Output tokens, reasoning included"),
        ("reasoning_tokens", INT, "The part of output_tokens spent on reasoning"),
        ("output_is_lower_bound", BOOL, "The client never saved its final counts"),
        ("provider", TEXT, "Who served it, if the agent recorded that"),
        ("tier", TEXT, "A service with other prices, such as fast, priority or flex; else NULL"),
        ("stored_cost_usd", REAL, "The agent's own figure; 0 may mean that it knew no price"),
        ("input_is_estimate", BOOL, "Its input and cache counts are a part of a saved total"),
    ),
)

FILES = Table(
    "files",
    "One row per archived version of a source",
    columns(
        ("host", TEXT, "The machine that archived it"),
        ("agent", TEXT, "The agent that wrote it"),
        ("session_id", TEXT, "Its session, if it names one"),
        ("path", TEXT, "Where it was on that machine"),
        ("size_bytes", INT, "The size of the whole version, uncompressed"),
        ("stored_bytes", INT, "The compressed bytes that it added to the archive"),
        ("sha256", TEXT, "The hash of its content"),
        ("mtime", TIME, "The source's modification time"),
        ("archived_at", TIME, "When it was saved"),
        ("role", TEXT, "transcript, side or shared"),
        ("name", TEXT, "Its path under the agent's folder"),
        ("slot", TEXT, "The same for all versions and copies of one file"),
    ),
)

PROBLEMS = Table(
    "problems",
    "One row per thing that could not be read",
    columns(
        ("path", TEXT, "The source"),
        ("byte_offset", INT, "Where in it"),
        ("kind", TEXT, "invalid_line, torn_line, unknown_record, empty_file, unreadable..."),
        ("detail", TEXT, "What was wrong"),
        ("session_id", TEXT, "The session that the source belongs to"),
        ("root_session_id", TEXT, "Its top-level session"),
        ("source_sha256", TEXT, "The archived version that holds the bytes"),
    ),
)

PRICES = Table(
    "prices",
    "Dollars per million tokens, for each model, provider and tier in usage that has a price",
    columns(
        ("model", TEXT, "As in usage"),
        ("valid_from", TIME, "The first moment at which these prices held"),
        ("valid_until", TIME, "The moment at which they stopped holding"),
        ("min_context_tokens", INT, "They hold for requests with at least this much input"),
        ("max_context_tokens", INT, "And with at most this much"),
        ("input_usd", REAL, "For uncached input"),
        ("cache_read_usd", REAL, "For cache reads"),
        ("cache_write_usd", REAL, "For cache writes"),
        ("cache_write_1h_usd", REAL, "For cache writes kept for an hour"),
        ("output_usd", REAL, "For output"),
        ("provider", TEXT, "As in usage"),
        ("tier", TEXT, "As in usage"),
        (
            "source",
            TEXT,
            "config, free (a free or local model), list (genai-prices), or approximate (a router's "
            "price, or the maker's for a model that another served), which a stored cost beats",
        ),
    ),
)

EVENT_TABLES = (MESSAGES, TOOL_CALLS, EDITS, USAGE)
TRANSCRIPT_TABLES = (SESSIONS, *EVENT_TABLES, FILES, PROBLEMS, PRICES)
