"""What is printed, published or restored is never held whole."""

import contextlib
import json
import os
import tracemalloc
import weakref
from functools import partial

import pytest
from kit.git import git
from kit.scenes import squashed_pull
from kit.session import Session, session_id

from hindlog.answers.conversation.show import ConversationReader, show
from hindlog.answers.handoff.note import handoff
from hindlog.answers.render.session_html import html_pieces
from hindlog.answers.render.session_layout import Detail
from hindlog.answers.render.session_markdown import markdown_pieces
from hindlog.answers.sql import Answer
from hindlog.answers.story.teller import Teller
from hindlog.base.values import to_json
from hindlog.cli.printing import query_results
from hindlog.cli.terminal.output import print_json
from hindlog.importers.session_lines import lines_of
from hindlog.jobs.publish.stories import Stories
from hindlog.linking.git.objects import PendingCommits, RootCommit
from hindlog.linking.git.read import Git
from hindlog.linking.git.remote import Transport
from hindlog.servers.mcp.replies import page, page_of_pieces
from hindlog.store.archive import Archive
from hindlog.store.raw.versions import Archived

MB = 1_000_000


def peak_bytes(work, output=os.devnull):
    """Of Python's own objects. What the work prints goes to `output`."""
    with open(output, "w", encoding="utf-8") as file, contextlib.redirect_stdout(file):
        tracemalloc.start()
        try:
            work()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()


def test_a_piped_table_is_neither_held_nor_padded_to_its_longest_text(tmp_path, monkeypatch):
    monkeypatch.setattr(query_results, "_BLOCK_CHARS", 100_000)
    monkeypatch.setattr(query_results, "_TERMINAL_ROWS", 10)
    rows = ((f"{n}".ljust(50_000 if n == 7 else 2000, "x"), n) for n in range(2000))
    printing = partial(query_results.PRINTERS["table"], Answer(["text", "n"], rows))
    assert peak_bytes(printing, tmp_path / "table") < 1 * MB
    header, *lines = (tmp_path / "table").read_text().splitlines()
    assert header.split() == ["text", "n"]
    assert [int(line.split()[1]) for line in lines] == list(range(2000))
    assert sum(map(len, lines)) < 4.1 * MB


def test_json_is_not_held_at_four_bytes_a_character(tmp_path):
    value = ["🧾\x9b", *["x" * 1000] * 16_000]
    assert peak_bytes(partial(print_json, value), tmp_path / "json") < 50 * MB
    assert (tmp_path / "json").read_text("utf-8") == to_json(value, indent=True) + "\n"


@pytest.mark.parametrize("pieces_of", [html_pieces, markdown_pieces])
def test_a_session_s_page_comes_a_turn_at_a_time(hindlog, home, pieces_of):
    session = Session(home)
    for _ in range(20):
        session.prompt("Build it.").call("Bash", {"command": "make"}, "built\n" * 1000)
    hindlog("archive")
    found = show(Archive(hindlog.archive), hindlog.sessions().pop())
    sizes = [piece.count("built") for piece in pieces_of(found, Detail(tools=True))]
    assert (max(sizes), sum(sizes)) == (1000, 20_000)


def test_a_handoff_lets_the_conversation_go_before_it_reads_the_story(hindlog, home, monkeypatch):
    Session(home).prompt("Build it.").call("Bash", {"command": "make"}, "built")
    hindlog("archive")
    read, story, held, kept = ConversationReader.read, Teller.story, [], []

    def reading(reader, *args):
        found = read(reader, *args)
        held.extend(map(weakref.ref, (reader, found, *found.turns)))
        return found

    def telling(teller, *args):
        kept.extend(each() for each in held)
        return story(teller, *args)

    monkeypatch.setattr(ConversationReader, "read", reading)
    monkeypatch.setattr(Teller, "story", telling)
    assert handoff(Archive(hindlog.archive), hindlog.sessions().pop()).goal.text == "Build it."
    assert kept == [None, None, None]


def test_an_agent_gets_the_same_part_of_a_page_however_it_is_cut():
    lines = [f"line {number}\n" for number in range(5000)]
    text = "".join(lines)
    for offset in (0, 3, 19_800, len(text) - 19_800, len(text) - 1):
        part = page_of_pieces(lines, offset)
        assert part == page(text, offset)
        assert text[offset:].startswith(part.partition("\n[")[0])
        assert ("offset=" in part) == (offset < len(text) - 19_800)


def test_commits_to_publish_wait_on_the_disk(tmp_path):
    git(tmp_path, "init", "clone")
    pending, oids = PendingCommits(), []

    def add_and_write():
        for number in range(40):
            commit = RootCommit({"rows": b"%5d" % number * 50_000}, "Session", 1)
            oids.append(commit.oid("sha1"))
            pending.add(commit, oids[-1])
        pending.write(Transport(Git.at(tmp_path / "clone").location))

    assert peak_bytes(add_and_write) < 3 * MB
    assert git(tmp_path / "clone", "show", f"{oids[-1]}:rows").split() == ["39"] * 50_000


def test_publish_lets_the_rows_and_the_commit_go_before_it_reads_the_story(
    hindlog, shop, monkeypatch
):
    squashed_pull(shop)
    hindlog("sync", "--offline")
    add, for_notes, commits, held = PendingCommits.add, Stories.for_notes, [], []

    def adding(pending, commit, oid):
        commits.append(weakref.ref(commit))
        add(pending, commit, oid)

    def telling(stories, whole, published):
        held.append((commits[-1](), list(whole.events)))
        return for_notes(stories, whole, published)

    monkeypatch.setattr(PendingCommits, "add", adding)
    monkeypatch.setattr(Stories, "for_notes", telling)
    hindlog("publish", "--repo", shop.path, "--dry-run")
    assert held and all(each == (None, []) for each in held)


def test_one_session_s_prompts_are_restored_without_holding_the_history(tmp_path):
    lines = [
        json.dumps({"sessionId": session_id(n % 100), "display": f"{n:5000}"}).encode() + b"\n"
        for n in range(1000)
    ]
    (tmp_path / "earlier").write_bytes(b"".join(lines[:600]))
    (tmp_path / "later").write_bytes(b"".join(lines[300:]).rstrip())
    files = [Archived(None, partial((tmp_path / name).open, "rb")) for name in ("earlier", "later")]
    found = []
    assert peak_bytes(lambda: found.extend(lines_of(files, "sessionId", [session_id(99)]))) < 1 * MB
    assert found == lines[99::100]
