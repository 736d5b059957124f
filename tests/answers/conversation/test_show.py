import json
import re
import subprocess

import pytest
from kit.clock import DAY, clock
from kit.samples import copy_fixture, needs_shared, unpack_recording
from kit.session import Session
from rich.cells import cell_len

from hindlog.answers.conversation.model import Message, Step, Subagent, flatten
from hindlog.answers.conversation.show import show
from hindlog.answers.render.session_html import html_pieces
from hindlog.answers.render.session_markdown import markdown_pieces
from hindlog.store.archive import Archive


def test_calls_are_folded_unless_asked_for(hindlog, tax_sessions):
    name = tax_sessions[0].id[:8]
    out = hindlog("show", name).out
    assert "> Add tax to the cart.\n" in out
    assert "[1] Edit cart.py +1 -1\n     import os\n    -RATE = 0\n    +RATE = 0.2\n" in out
    assert "[2] Bash pytest -q exit 1\n" in out
    assert "off by one cent" not in out
    opened = hindlog("show", name, "--tools").out
    assert "off by one cent" in opened and "Rates differ" not in opened
    assert "Rates differ" in hindlog("show", name, "--full").out


def test_a_long_run_of_reads_takes_one_line(hindlog, home):
    session = Session(home, 1).prompt("Look around.")
    for number in range(6):
        session.call("Read", {"file_path": f"/x/{number}.py"}, failed=number == 2)
    hindlog("archive")
    assert "  [1-6] 6 Read, 1 failed\n" in hindlog("show", session.id).out
    assert "/x/5.py" in hindlog("show", session.id, "--steps").out


@pytest.mark.slow
def test_turn_picks_a_range(hindlog, tax_sessions):
    for text, numbers in {
        "2": [2],
        "2-3": [2, 3],
        "2-": [2, 3],
        "-2": [1, 2],
        "last": [3],
        "2-99": [2, 3],
    }.items():
        turns = hindlog("show", tax_sessions[0].id, "--turn", text, "--json").json()["turns"]
        assert [turn["number"] for turn in turns] == numbers
    for text in ("0", "3-2", "two", "", "-"):
        assert "turn" in hindlog("show", tax_sessions[0].id, "--turn", text, code=2).err
    assert "its last is 3" in hindlog("show", tax_sessions[0].id, "--turn", 4, code=1).err
    assert "its last is 6" in hindlog("show", tax_sessions[0].id, "--step", 7, code=1).err


def test_steps_are_listed_and_opened(hindlog, tax_sessions):
    lines = hindlog("show", tax_sessions[0].id, "--steps").out.splitlines()
    assert len(lines) == 7
    assert lines[3].split() == ["3", "2", "Edit", "+1", "-1", "money.py"]
    out = hindlog("show", tax_sessions[0].id, "--step", 5).out
    assert "command: make deploy" in out and "no route to the staging host" in out
    assert "pytest" not in out


def test_a_pr_stands_at_the_turn_that_opened_it(hindlog, tax_sessions):
    turns = hindlog("show", tax_sessions[0].id, "--json").json()["turns"]
    assert [[link["number"] for link in turn["links"]] for turn in turns] == [[], [], [7]]


def test_an_unknown_or_ambiguous_session_lists_candidates(hindlog, home):
    sessions = [Session(home, number).prompt(f"Task {number}").id for number in range(17)]
    hindlog("archive")
    start = max("0123456789abcdef", key=lambda c: sum(s.startswith(c) for s in sessions))
    for command in ("show", "handoff"):
        error = hindlog(command, start, code=1).err
        assert all(each in error for each in sessions if each.startswith(start))
        assert sessions[0] in hindlog(command, sessions[0][:7] + "z", code=1).err


def check_everything_is_shown_once(hindlog):
    archive = Archive(hindlog.archive)
    roots = hindlog.column("SELECT session_id FROM sessions WHERE parent_session_id IS NULL")
    texts, calls = [], []
    for root in roots:
        found = show(archive, root)
        events = [e for turn in found.turns if not turn.inherited for e in flatten(turn.events)]
        steps = [event for event in events if isinstance(event, Step)]
        assert sorted(step.number for step in steps) == list(range(1, len(steps) + 1))
        texts += [event.text for event in events if isinstance(event, Message)]
        calls += [step.call_id for step in steps]
        html, markdown = "".join(html_pieces(found)), "".join(markdown_pieces(found))
        assert html.count("<section") == markdown.count("\n## Turn")
    assert sorted(texts) == sorted(hindlog.column("SELECT text FROM messages"))
    assert sorted(calls) == sorted(hindlog.column("SELECT call_id FROM tool_calls"))


@pytest.mark.slow
def test_every_row_of_every_agent_is_shown_once(hindlog, home):
    for agent in ("claude-code", "codex", "opencode"):
        copy_fixture(agent, home)
    hindlog("archive")
    check_everything_is_shown_once(hindlog)


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize("name", ["claude-2.1.358", "codex-0.177.3", "opencode-2.2.5"])
def test_forks_and_subagents_of_real_clients(hindlog, tmp_path, name):
    hindlog("archive", unpack_recording(name, tmp_path))
    check_everything_is_shown_once(hindlog)
    archive = Archive(hindlog.archive)
    forks = hindlog.rows(
        """SELECT session_id, forked_from FROM sessions
        WHERE forked_from IS NOT NULL AND parent_session_id IS NULL"""
    )
    assert forks
    for fork, origin in forks:
        turns = show(archive, fork).turns
        assert (turns[0].inherited, turns[0].session_id, turns[0].number) == (True, origin, 1)
        assert not turns[-1].inherited
    root, child = hindlog.rows(
        "SELECT session_id, subagent_id FROM tool_calls WHERE subagent_id IS NOT NULL"
    )[0]
    events = [event for turn in show(archive, root).turns for event in turn.events]
    at = next(n for n, e in enumerate(events) if isinstance(e, Subagent) and e.session_id == child)
    assert events[at - 1].subagent_id == child


def test_a_fork_inherits_only_what_came_before_it(hindlog, home):
    origin = Session(home, 1).prompt("Start here.").reply("Started.")
    clock.wait(DAY)
    fork = Session(home, 2)
    for record in origin.records:  # a copy that does not say where it came from
        fork.add(record | {"sessionId": fork.id})
    fork.prompt("Go left.", parentUuid=origin.last_record_id)
    clock.wait(DAY)
    origin.prompt("Go right.")
    hindlog("archive")
    out = hindlog("show", fork.id).out
    assert f"Turn 1 of {origin.id[:8]}, inherited" in out
    assert re.findall("^> (.*)", out, re.MULTILINE) == ["Start here.", "Go left."]


@pytest.mark.slow
def test_what_the_user_said_in_refusing_a_call_is_not_folded(hindlog, home):
    session = (
        Session(home, 1).prompt("Tidy.").refused("Bash", {"command": "rm x"}, saying="Keep it.")
    )
    hindlog("archive")
    assert "[1] Bash rm x refused\n\n> Keep it.\n" in hindlog("show", session.id).out
    for form in ("text", "markdown"):
        assert hindlog("show", session.id, "--format", form).out.count("Keep it.") == 1
    assert hindlog("handoff", session.id).out.count("Keep it.") == 1
    for scope in ([], ["--all"]):
        hits = json.loads(hindlog("search", "keep it", "--json", *scope).out)["hits"]
        assert [(hit["kind"], hit["open"][2:]) for hit in hits] == [("feedback", ["--turn", "1"])]


@pytest.mark.slow
def test_a_terminal_gets_rendered_text_that_fits(hindlog, home, terminal):
    words = " ".join(["長い言葉 and long words"] * 12)
    session = Session(home, 1).prompt(words).shell(f"echo {words}").edit("a.py", "x", words)
    session.reply(
        f"# Plan\n\nSome **bold** {words}\n\n| a | b |\n|-|-|\n| 1 | 2 |\n\n```py\nx = 1\n```"
    )
    hindlog("archive")
    for args in (["ls"], ["show", session.id], ["show", session.id, "--steps"], ["search", "long"]):
        lines = [line for line in terminal(*args).splitlines() if "--archive" not in line]
        assert 70 < max(map(cell_len, lines)) <= 80, args
    coloured = terminal("show", session.id, colour=True)
    assert "\x1b[1mbold\x1b[0m" in coloured and "\x1b[31m-x\x1b[0m" in coloured
    assert "\x1b" not in terminal("show", session.id, colour=True, NO_COLOR="1")
    assert f"Some **bold** {words}\n" in hindlog("show", session.id).out


@pytest.mark.slow
def test_the_pager_is_used_on_a_terminal_if_it_exists(tax_sessions, terminal):
    assert "paged:> Open a PR." in terminal("show", tax_sessions[0].id, PAGER="sed s/^/paged:/")
    assert "paged:" not in terminal(
        "show", tax_sessions[0].id, "--no-pager", PAGER="sed s/^/paged:/"
    )
    assert "> Open a PR." in terminal("show", tax_sessions[0].id, PAGER="no-such-pager")


@pytest.mark.slow
def test_a_reader_that_leaves_is_met_with_silence(hindlog, home, terminal):
    session = Session(home, 1).prompt("many lines\n" * 50_000)
    hindlog("archive")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(hindlog.argv("show", session.id), **pipes) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0
    assert terminal("show", session.id, PAGER="head -n 1").count("\n") == 1


def test_the_outline_has_a_line_for_each_turn(hindlog, tax_sessions):
    name = tax_sessions[0].id[:8]
    title, _, *lines = hindlog("show", name, "--outline").out.splitlines()
    assert title == "Add tax to the cart."
    assert [line.split(maxsplit=3)[3].split("  ")[0] for line in lines] == ["2", "3", "1"]
    assert "+1 -1, #7" in lines[2] and lines[2].endswith("Open a PR.")
    [turn] = hindlog("show", name, "--outline", "--turn", 2, "--json").json()
    assert (turn["turn"], turn["files"]) == (2, 1) and turn["ask"].endswith("Round half up.")
    assert "--outline goes with" in hindlog("show", name, "--outline", "--steps", code=2).err
