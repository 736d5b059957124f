import asyncio
import json
import os
import sys

import pytest
from kit import transcripts
from kit.cases import first_is_quick
from kit.planted_keys import KEYS, leaked
from kit.session import Session, path_of, session_id
from mcp import Client, StdioServerParameters

from hindlog.answers.redacted_copy import RedactedCopy
from hindlog.jobs.agents import supported_agents
from hindlog.servers import readiness
from hindlog.servers.mcp import queries
from hindlog.servers.mcp.replies import MAX_REPLY_CHARS
from hindlog.servers.mcp.server import build_server
from hindlog.store.archive import Archive

ONE, TWO = map(session_id, range(2))
PASSWORD = KEYS[-3]


@pytest.fixture
def ask(hindlog):
    """Calls a tool of one server in this process, through the SDK's client."""
    server = build_server(Archive(hindlog.archive), supported_agents())

    async def call(tool, arguments):
        async with Client(server) as client:
            return await client.call_tool(tool, arguments)

    def ask(tool, fails=False, **arguments):
        result = asyncio.run(call(tool, arguments))
        [content] = result.content
        assert result.is_error == fails, content.text
        assert len(content.text) <= MAX_REPLY_CHARS
        return content.text

    return ask


@pytest.fixture
def small(home, hindlog):
    transcripts.write(home, ONE, range(3))
    hindlog("archive")


def rows(ask, query):
    return json.loads(ask("sql", query=query))["rows"]


def whole(ask, tool, **arguments):
    """Every part of a long reply."""
    text, offset = "", 0
    while offset is not None:
        part, _, rest = ask(tool, **arguments, offset=offset).partition(
            " more characters. Call again"
        )
        text += part.rpartition("\n[")[0] if rest else part
        offset = int(rest.partition("=")[2].partition(",")[0]) if rest else None
    return text


def copies(hindlog):
    return {path.name for path in (hindlog.archive / "cache" / "redacted").rglob("*.parquet")}


@pytest.mark.parametrize("mode", first_is_quick(["auto", "legacy"]))
def test_serves_read_only_tools_over_stdio(small, hindlog, mode):
    async def talk():
        command, *args = hindlog.argv("mcp")
        server = StdioServerParameters(command=command, args=args, env=dict(os.environ))
        async with Client(server, mode=mode) as client:
            return await client.list_tools(), await client.call_tool(
                "search", {"text": "step 1 please"}
            )

    listed, found = asyncio.run(talk())
    names = {"search", "ls", "why", "review", "blame", "handoff", "show", "sql"}
    assert {tool.name for tool in listed.tools} == names
    assert all(tool.annotations.read_only_hint and tool.description for tool in listed.tools)
    hit = json.loads(found.content[0].text)["hits"][0]
    assert (hit["session"], hit["turn"], hit["kind"]) == (ONE[:8], 2, "prompt")


def test_no_reply_holds_a_planted_key(planted, hindlog, ask):
    replies = {
        "Sum the basket": whole(ask, "show", session=planted.session, full=True),
        "Straddle": ask("search", text="Straddle", limit=50),
        "REDACTED": ask("search", text="ghp_|REDACTED", regex=True, include_tools=True, limit=50),
        planted.session: whole(ask, "why", target=planted.sha),
        planted.session[:8]: ask("ls"),
        "total.py": whole(ask, "handoff", target=planted.session),
        "Gates": whole(ask, "review", target=planted.sha),
        "I typed": whole(ask, "why", target="total.py:2"),
        '"first":1': whole(ask, "blame", file="total.py"),
        "Add totals": ask("why", target="total.py:4"),
    }
    for expected, reply in replies.items():
        assert expected in reply
        assert not leaked(reply, planted.keys), expected
    assert planted.session in replies['"first":1']


@pytest.mark.slow
def test_ls_and_handoff_lead_from_a_branch_to_what_was_wanted(hindlog, home, ask):
    Session(home, branch="tax").prompt("Add the reduced rate of tax to invoices.").reply()
    Session(home, branch="blog").prompt("Write the post.").reply()
    hindlog("archive")
    latest = json.loads(ask("ls", limit=1))
    assert (latest["sessions"][0]["git_branch"], latest["more"]) == ("blog", True)
    [found] = json.loads(ask("ls", branch="tax", agent="claude"))["sessions"]
    for target in ("tax", found["session"]):
        note = ask("handoff", target=target)
        assert "reduced rate" in note and "the post" not in note
    assert "No branch or PR" in ask("handoff", target=404, fails=True)
    assert "not a date" in ask("ls", since="soon", fails=True)


@pytest.mark.slow
def test_sql_and_search_cannot_spell_a_secret_out(planted, hindlog, ask):
    pieces = "|".join(key.secret[2:10].encode().hex() for key in planted.keys)
    tables = [name for (name,) in rows(ask, "SHOW TABLES")]
    counts = " UNION ALL ".join(
        f"SELECT count(*) AS n FROM {name} t WHERE regexp_matches(lower(hex(t::VARCHAR)), '{pieces}')"
        for name in tables
    )
    assert hindlog.value(f"SELECT sum(n) FROM ({counts})") > 100
    assert rows(ask, f"SELECT sum(n) FROM ({counts})") == [[0]]
    guess = f"I typed {planted.bare[0]}"
    assert hindlog("search", "--phrase", guess, "--json").json()["hits"]
    nothing = {"sessions": [], "hits": [], "more": False}
    assert json.loads(ask("search", text=guess, phrase=True)) == nothing
    [found, *_] = json.loads(ask("search", text="straddling anything"))["sessions"]
    assert "Straddle" in found["snippet"]
    stored = b"".join(
        p.read_bytes() for p in (hindlog.archive / "cache/redacted").rglob("*") if p.is_file()
    )
    assert not leaked(stored, planted.keys)


@pytest.mark.slow
def test_sql_reaches_no_file_not_even_the_real_tables(small, hindlog, home, ask):
    real = next((hindlog.archive / "tables" / "messages").iterdir())
    copy = hindlog.archive / "cache" / "redacted" / "tables"
    for query in (
        f"FROM read_parquet('{real}')",
        f"FROM '{real}'",
        f"FROM read_blob('{real}')",
        f"FROM parquet_metadata('{real}')",
        f"FROM read_parquet('{copy}/../../../tables/messages/{real.name}')",
        f"FROM read_parquet('{copy}/../../../tables/messages/*')",
        f"FROM read_text('{path_of(home, ONE)}')",
        f"FROM glob('{home}/**')",
    ):
        assert "no other file" in ask("sql", query=query, fails=True), query
    assert "not allowed" in ask("sql", query=f"COPY sessions TO '{copy}/x.csv'", fails=True)
    assert "locked" in ask("sql", query="SET enable_external_access = true", fails=True)
    ask("sql", query="CREATE OR REPLACE VIEW sessions AS SELECT 1 WHERE false")
    assert rows(ask, "SELECT session_id FROM sessions") == [[ONE]]


@pytest.mark.slow
def test_blame_is_no_way_to_read_a_file(planted, ask):
    (planted.repo / "private.txt").write_text("for my eyes only\n")
    assert "my eyes" not in ask("blame", file="private.txt") + ask("why", target="private.txt:1")


@pytest.mark.slow
def test_replies_are_bounded(small, hindlog, home, ask, monkeypatch):
    many = json.loads(ask("sql", query="FROM range(1000000000000)", limit=10**6))
    assert (len(many["rows"]), many["more"]) == (500, True)
    wide = json.loads(ask("sql", query="SELECT repeat('x ', 50000), range(9999) FROM range(50)"))
    assert wide["more"] and wide["rows"][0][0].endswith("[98,000 more characters]")
    ask("sql", query="SELECT error(repeat('x', 50000))", fails=True)
    assert rows(ask, "SELECT (2 ** 70)::HUGEINT, 1.5, {'a': [NULL]}") == [
        [2**70, 1.5, {"a": [None]}]
    ]
    transcripts.write(home, TWO, range(400))
    hindlog("archive")
    assert "offset=" in ask("show", session=TWO)
    assert whole(ask, "show", session=TWO).count("Done with step") == 400
    assert ask("show", session=TWO, turn=7).count("Done with step") == 1
    hungry = "SELECT len(list(range)) FROM range(100_000_000)"
    assert "Out of Memory" in ask("sql", query=hungry, fails=True)
    monkeypatch.setattr(queries, "MAX_SECONDS", 0.1)
    endless = "SELECT count(*) FROM range(1000000000000) WHERE range % 7 = 3"
    assert "stopped after" in ask("sql", query=endless, fails=True)


def test_mistakes_are_explained(small, ask):
    assert "No session's id" in ask("show", session="zzzz", fails=True)
    assert "regular expression" in ask("search", text="(", regex=True, fails=True)
    assert "nonsense" in ask("search", text="a", since="nonsense", fails=True)
    assert "nowhere" in ask("sql", query="FROM nowhere", fails=True)
    assert "offset" in ask("show", session=ONE, offset=-1, fails=True)


def test_without_an_archive_says_what_to_do(hindlog, ask):
    assert "hindlog sync" in ask("sql", query="SELECT 1", fails=True)
    assert not hindlog.archive.exists()


def test_a_secret_recognised_later_leaves_older_files_too(home, hindlog, ask):
    path_of(home, ONE).write_bytes(transcripts.turn(ONE, 0, output=PASSWORD.secret))
    hindlog("archive")
    output = f"SELECT output FROM tool_calls WHERE session_id = '{ONE}'"
    assert rows(ask, output) == [[PASSWORD.secret]]
    before = copies(hindlog)
    only_a_prompt = transcripts.turn(TWO, 0, PASSWORD.text).splitlines(keepends=True)[0]
    path_of(home, TWO).write_bytes(only_a_prompt)
    hindlog("archive")
    assert rows(ask, output) == [["[REDACTED:env-value]"]]
    assert before & copies(hindlog), "files that did not change are not made again"


def test_a_new_pattern_reaches_the_copy(small, ask):
    import platformdirs

    first = "SELECT text FROM messages ORDER BY seq LIMIT 1"
    assert rows(ask, first) == [[f"Step 0 of {ONE[:8]}, please."]]
    folder = platformdirs.user_config_path("hindlog", appauthor=False, ensure_exists=True)
    (folder / "config.toml").write_text("redact_patterns = ['please']")
    assert rows(ask, first) == [[f"Step 0 of {ONE[:8]}, [REDACTED:custom]."]]


def test_the_copy_does_not_outlive_forget(small, home, hindlog, ask):
    transcripts.write(home, TWO, range(2))
    hindlog("archive")
    assert rows(ask, "SELECT count(*) FROM sessions") == [[2]]
    hindlog("forget", TWO, "--yes")
    assert not copies(hindlog)
    assert rows(ask, "SELECT DISTINCT session_id FROM messages") == [[ONE]]


def test_forgetting_in_the_middle_of_an_update_leaves_no_trace(small, home, hindlog, ask):
    transcripts.write(home, TWO, range(2))
    hindlog("archive")
    pending = [TWO]

    def forget_once(stage, done, total):
        if stage == "Redacting" and done > total / 2 and pending:
            hindlog("forget", pending.pop(), "--yes")

    RedactedCopy(Archive(hindlog.archive)).refresh(forget_once)
    assert not pending
    everything = f"read_parquet('{hindlog.archive}/cache/redacted/tables/messages/*')"
    assert rows(ask, f"SELECT DISTINCT session_id FROM {everything}") == [[ONE]]


@pytest.mark.slow
def test_a_call_does_not_wait_for_ever_for_another_servers_update(small, hindlog, ask, monkeypatch):
    with Archive(hindlog.archive / "cache" / "redacted").writing(), monkeypatch.context() as patch:
        patch.setattr(readiness, "PATIENCE_SECONDS", 0.2)
        assert "Ask again" in ask("sql", query="SELECT 1", fails=True)
    assert rows(ask, "SELECT count(*) FROM sessions") == [[1]]


def test_a_lost_file_of_the_copy_is_made_again(small, hindlog, ask):
    assert "up to date" in hindlog("mcp", "--prepare").out
    next((hindlog.archive / "cache/redacted/tables/messages").iterdir()).unlink()
    assert rows(ask, "SELECT count(*) FROM messages") == [[6]]


def test_without_the_sdk_says_how_to_get_it(hindlog, monkeypatch):
    monkeypatch.delitem(sys.modules, "hindlog.servers.mcp.server")
    monkeypatch.setitem(sys.modules, "mcp.server.mcpserver", None)
    assert "[mcp]" in hindlog("mcp", code=1).err


def test_search_takes_the_start_of_an_agents_name_and_an_agent_without_sessions(small, ask):
    def hits(agent):
        return json.loads(ask("search", text=".", regex=True, agent=agent))["hits"]

    assert hits("claude") and not hits("codex")
    assert "is not an agent" in ask("search", fails=True, text="x", agent="vim")


def test_the_search_index_that_is_served_holds_no_secret(hindlog, home, ask):
    Session(home).prompt("Deploy with DB_PASSWORD=Xq7vTz93kLmW2 tonight.")
    hindlog("archive")
    assert hindlog("search", "--json", "xq7vtz93klmw2").json()["sessions"]
    assert json.loads(ask("search", text="xq7vtz93klmw2"))["sessions"] == []
    assert len(json.loads(ask("search", text="deploying"))["sessions"]) == 1
