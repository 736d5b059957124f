"""After `forget`, a session's words are nowhere in the archive, and the rest is as it was."""

import json
import re
import shutil
import tracemalloc

import pytest
from kit import archives
from kit import transcripts as t
from kit.clock import START
from kit.codex import Rollout
from kit.files import append, files_under, holders_of, put
from kit.opencode import DATA, Database1, Database2, Tree, tool
from kit.program import Hindlog
from kit.samples import SHARED, needs_shared, unpack_recording
from kit.scenes import PHRASE, forked_file, history_line, secret_session
from kit.session import path_of
from kit.transcripts import A, B, C

from hindlog.base.errors import HindlogError
from hindlog.importers.databases import memo
from hindlog.jobs.forget.job import forget, plan_forget
from hindlog.jobs.forget.plan import Request
from hindlog.jobs.link import add_given_links
from hindlog.store.archive import open_archive
from hindlog.store.notes.copies import record_push
from hindlog.store.raw import compaction
from hindlog.store.raw.objects import Objects


def erase(hindlog, *args, phrase=PHRASE):
    """Forget, and check that the phrase is gone and stays gone."""
    assert holders_of(hindlog.archive, phrase)
    report = hindlog("forget", *args, "--yes", "--json").json()
    for command in ("verify", "sync", "rebuild", "sync"):
        assert holders_of(hindlog.archive, phrase) == [], f"before {command}"
        hindlog(command)
    assert holders_of(hindlog.archive, phrase) == []
    hindlog("verify")
    return report


def remaining(report, kind):
    return [each["place"] for each in report["remaining"] if each["kind"] == kind]


def test_a_session_goes_with_all_that_is_tied_to_it(hindlog, home, tmp_path):
    root, folder = home / ".claude", path_of(home, A).with_suffix("")
    kept = history_line(home, B, "first")
    t.write(home, B, range(2))
    before = files_under(home)
    path = secret_session(home)
    append(path, b'{"type":"mode","slug":"bold-plan"}\n')
    history_line(home, A, "[Pasted text #1]", pastedContents={"1": {"contentHash": "abc"}})
    put(folder / "subagents/agent-a1.jsonl", t.turn(A, 5, prompt=PHRASE))
    for side in ("plans/bold-plan.md", "paste-cache/abc.txt", f"file-history/{A}/x@v1"):
        put(root / side, f"{side}: {PHRASE}")
    put(folder / "tool-results/out.txt", PHRASE)
    kept += history_line(home, B, "second")
    hindlog("sync")
    others = hindlog.snapshot()

    report = erase(hindlog, A[:8])

    assert report["files"] == [str(root / "paste-cache/abc.txt"), str(root / "plans/bold-plan.md")]
    assert report["shared_lines"] == {str(root / "history.jsonl"): 2}
    assert report["freed_bytes"] > 0
    assert str(path) in remaining(report, "source") and path.exists()
    assert remaining(report, "shared_file") == [str(root / "history.jsonl")]
    assert archives.restored(hindlog, tmp_path / "new") == before | {".claude/history.jsonl": kept}
    assert hindlog.snapshot() == {
        name: [row for row in rows if row["session_id"] == B] for name, rows in others.items()
    }


def test_a_session_that_goes_on_stays_out(hindlog, home, tmp_path):
    path = secret_session(home)
    hindlog("sync")
    erase(hindlog, A)
    append(path, t.turn(A, 1, prompt=PHRASE) + b'{"type":"mode","slug":"late"}\n')
    put(home / ".claude/plans/late.md", PHRASE)
    put(path.with_suffix("") / "subagents/agent-new.jsonl", t.turn(A, 7, prompt=PHRASE))
    history_line(home, A, PHRASE)
    kept = history_line(home, B, "stays")
    append(home / ".claude/history.jsonl", f'{{"display":"{PHRASE}","proj'.encode())
    hindlog("sync")
    assert holders_of(hindlog.archive, PHRASE) == []
    assert archives.restored(hindlog, tmp_path / "new") == {".claude/history.jsonl": kept}


@pytest.mark.slow
@pytest.mark.parametrize("at", [0, 2, 4])
def test_lines_leave_every_version_of_a_compacted_history(hindlog, home, tmp_path, monkeypatch, at):
    monkeypatch.setattr(compaction, "_MIN_TAILS", 4)
    kept = b""
    for number in range(5):
        if number == at:
            secret_session(home)
        else:
            kept += history_line(home, B, f"prompt {number}")
        hindlog("archive")
    assert len(archives.objects(hindlog)) == 2, "the history is meant to be one object"
    (home / ".claude/history.jsonl").unlink()
    erase(hindlog, A)
    assert archives.restored(hindlog, tmp_path / "new") == {".claude/history.jsonl": kept}


@pytest.mark.parametrize("form", ["glued", "torn", "utf-16", "crlf"])
def test_lines_of_an_untidy_history(hindlog, home, tmp_path, form):
    secret_session(home)
    path = home / ".claude/history.jsonl"
    own, other = path.read_bytes(), history_line(home, B, "stays")
    content = {
        "glued": own.rstrip() + other,
        "torn": own[:-2] + b"\n" + other,
        "utf-16": (own + other).decode().encode("utf-16"),
        "crlf": (own + other).replace(b"\n", b"\r\n"),
    }[form]
    path.write_bytes(content)
    hindlog("sync")
    erase(hindlog, A)
    [line] = archives.restored(hindlog, tmp_path / "new")[".claude/history.jsonl"].splitlines()
    assert json.loads(line) == json.loads(other)
    assert not holders_of(hindlog.archive, PHRASE.encode("utf-16-le").decode())


@pytest.mark.slow
def test_the_history_is_never_held_whole(hindlog, home):
    secret_session(home)
    hindlog("archive")
    hindlog("forget", A, "--yes")
    line = history_line(home, B, "many words " * 1000)
    append(home / ".claude/history.jsonl", line * 8000)
    tracemalloc.start()
    try:
        hindlog("archive")
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < len(line) * 8000 / 4
    assert holders_of(hindlog.archive, "many words") and not holders_of(hindlog.archive, PHRASE)


def test_history_lines_without_an_id_are_matched_by_place_time_and_words(hindlog, home, tmp_path):
    put(path_of(home, A), t.turn(A, 0, prompt=PHRASE))
    at = int(START.timestamp() * 1000)
    history_line(home, None, PHRASE, timestamp=at - 30)
    kept = history_line(home, None, "another window", timestamp=at - 20)
    kept += history_line(home, None, "walrus", project="/elsewhere", timestamp=at - 10)
    kept += history_line(home, None, "walrus", timestamp=at + 86_400_000)
    hindlog("sync")
    erase(hindlog, A)
    assert archives.restored(hindlog, tmp_path / "new") == {".claude/history.jsonl": kept}


@pytest.mark.slow
def test_a_file_that_another_session_needs_or_equals_stays(hindlog, home, tmp_path):
    plan = put(home / ".claude/plans/joint.md", "Shared plan")
    for session in (A, B):
        put(home / f".claude/todos/{session}-agent-{session}.json", "[]")
    for path in (secret_session(home), t.write(home, B, [0])):
        append(path, b'{"type":"mode","slug":"joint"}\n')
    hindlog("sync")
    assert remaining(erase(hindlog, A), "needed") == [str(plan)]
    back = archives.restored(hindlog, tmp_path / "new")
    assert {".claude/plans/joint.md", f".claude/todos/{B}-agent-{B}.json"} < back.keys()
    hindlog("forget", B, "--yes")
    assert holders_of(hindlog.archive, "Shared plan") == []
    assert len(archives.objects(hindlog)) == 1, "only the empty history"


@pytest.mark.slow
def test_a_copy_that_is_the_start_of_a_compacted_transcript(hindlog, home, tmp_path, monkeypatch):
    monkeypatch.setattr(compaction, "_MIN_TAILS", 1)
    path = t.write(home, A, [0])
    hindlog("sync")
    append(path, t.turn(A, 1, prompt=PHRASE))
    hindlog("sync")
    put(home / f".claude/uploads/{B}/log.txt", t.turn(A, 0))
    hindlog("sync")
    assert len(archives.objects(hindlog)) == 1
    erase(hindlog, A)
    assert archives.restored(hindlog, tmp_path / "new") == {
        f".claude/uploads/{B}/log.txt": t.turn(A, 0)
    }


def test_what_a_killed_run_left_goes_only_if_it_is_the_sessions(hindlog, home):
    secret_session(home)
    hindlog("sync")
    with open_archive(hindlog.archive).writing() as archive:
        store = Objects(archive)
        for content in (t.turn(A, 9, prompt=PHRASE), b"on its way from another machine"):
            with store.stage([content]) as staged:
                store.keep(staged)
    erase(hindlog, A)
    assert staged.sha256 in archives.objects(hindlog)


def test_forks_are_listed_and_need_with_forks(hindlog, home):
    fork = forked_file(home, secret_session(home), B, t.turn(B, 1))
    forked_file(home, fork, C, t.turn(C, 2))
    hindlog("sync")
    refusal = hindlog("forget", A, "--yes", code=1)
    assert B in refusal.err and C in refusal.err and "--with-forks" in refusal.err
    assert hindlog.sessions() == {A, B, C}
    erase(hindlog, A, "--with-forks")
    assert hindlog.sessions() == set()


def test_a_fork_goes_without_its_source_or_its_sibling(hindlog, home):
    source = t.write(home, A, [0])
    forked_file(home, source, B, t.turn(B, 1, prompt=PHRASE))
    forked_file(home, source, C, t.turn(C, 2))
    hindlog("sync")
    assert remaining(erase(hindlog, B), "copied") == sorted([A, C])
    assert hindlog.sessions() == {A, C}


def test_a_session_that_expired_unsaved_is_forgotten_from_the_history(hindlog, home):
    secret_session(home).unlink()
    t.write(home, B, [0])
    hindlog("sync")
    assert erase(hindlog, A[:8])["shared_lines"] == {str(home / ".claude/history.jsonl"): 1}
    assert hindlog.sessions() == {B}


def test_a_session_that_expired_unsaved_is_forgotten_from_its_forks(hindlog, home):
    source = put(path_of(home, A), t.turn(A, 0, prompt=PHRASE))
    for number, fork in enumerate((B, C), 1):
        forked_file(home, source, fork, t.turn(fork, number))
    source.unlink()
    hindlog("sync")
    assert remaining(hindlog("forget", B, "--dry-run", "--json").json(), "copied") == [C]
    erase(hindlog, A, "--with-forks")


@pytest.mark.parametrize("torn", [False, True])
def test_the_first_prompt_leaves_the_session_index(hindlog, home, tmp_path, torn):
    path = secret_session(home).with_name("sessions-index.json")
    own, other = {"sessionId": A, "firstPrompt": PHRASE}, {"sessionId": B, "firstPrompt": "stays"}
    earlier = json.dumps({"version": 1, "entries": [own]}, indent=2)
    for text in (earlier[: -9 if torn else None], earlier.replace("[", f"[{json.dumps(other)},")):
        put(path, text)
        hindlog("sync")
    assert str(path) in remaining(erase(hindlog, A), "shared_file")
    back = archives.restored(hindlog, tmp_path / "new")[path.relative_to(home).as_posix()]
    assert json.loads(back) == {"version": 1, "entries": [other]}


@pytest.mark.slow
@pytest.mark.parametrize("style", ["bare", "legacy", "paginated"])
def test_codex_forks_titles_and_history(hindlog, home, tmp_path, style):
    first, other = Rollout(0, style).ask(PHRASE), Rollout(5).ask("Another").reply("Yes.")
    first.call("call_1", "shell", {"command": ["ls"]}, "ok")
    pointer = Rollout(1, "paginated", forked_from_id="unarchived", history_base=first.base())
    fork = (pointer if style == "paginated" else first.fork(1)).ask("Go on")
    for rollout in (first, fork, other):
        rollout.write(home)
    for name, key, field in (
        ("history.jsonl", "session_id", "text"),
        ("session_index.jsonl", "id", "thread_name"),
    ):
        records = [{key: first.id, field: PHRASE}, {key: other.id, field: "Another"}]
        put(home / ".codex" / name, "".join(f"{json.dumps(r)}\n" for r in records))
    hindlog("sync")
    assert fork.id in hindlog("forget", first.id, "--yes", code=1).err
    report = erase(hindlog, first.id, "--with-forks")
    assert f"codex delete {first.id}" in [each["command"] for each in report["remaining"]]
    assert hindlog.rows("SELECT session_id, title FROM sessions") == [(other.id, "Another")]
    assert len(archives.restored(hindlog, tmp_path / "new")) == 3


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["tree", "database"])
def test_opencode_subagents_spills_and_exports(hindlog, home, monkeypatch, kind):
    monkeypatch.setattr(memo, "REMEMBER_FROM_BYTES", 0)
    monkeypatch.setattr(memo, "SETTLE_NS", 0)
    data = home / DATA
    store = Tree(data) if kind == "tree" else Database1(data / "opencode.db")
    store.turn(store.session("ses_a", title=PHRASE), 0, PHRASE)
    store.session("ses_kid", **{"parentID" if kind == "tree" else "parent_id": "ses_a"})
    for session, name, words in (("ses_kid", "tool_1", PHRASE), ("ses_b", "tool_2", "stays")):
        spill = put(data / "tool-output" / name, words)
        store.reply(session, 5, tool("bash", {}, "cut", call=name, outputPath=str(spill)))
    store.turn(store.session("ses_b"), 9, "Other work")
    hindlog("sync")
    hindlog("restore", "ses_a", "--no-import")
    report = erase(hindlog, "ses_a")
    assert hindlog.sessions() == {"ses_b"} and holders_of(hindlog.archive, "stays")
    left = {str(home / name) for name in holders_of(home, PHRASE) if ".db" not in name}
    assert left <= {each["place"] for each in report["remaining"]}
    assert remaining(report, "restored")


def test_media_that_opencode_keeps_after_deleting_the_session(hindlog, home):
    store = Database2(home / DATA / "opencode.db")
    store.turn(store.session("ses_a"), 0, "Look")
    store.insert("blob", hash="h1", mime="text/plain", data=PHRASE)
    store.insert("blob_ref", session_id="ses_a", message_id="m", hash="h1")
    hindlog("sync")
    for table in ("blob_ref", "session_message", "session_v2"):
        store.execute(f"DELETE FROM {table}")
    hindlog("sync")
    erase(hindlog, "ses_a")
    store.close()


def test_a_subagent_is_not_forgotten_alone(hindlog, home):
    put(secret_session(home).with_suffix("") / "subagents/agent-a1.jsonl", t.turn(A, 5))
    hindlog("sync")
    assert f"Forget {A}" in hindlog("forget", f"{A}/a1", "--yes", code=1).err


def test_nothing_goes_without_consent(hindlog, home):
    secret_session(home)
    hindlog("sync")
    before = archives.objects(hindlog), files_under(hindlog.archive / "journal")
    assert A in hindlog("forget", A, code=1).out
    assert not hindlog("forget", A, "--dry-run", "--json").json()["erased"]
    hindlog("forget", code=2)
    hindlog("forget", "nothing-like-it", "--yes", code=1)
    assert (archives.objects(hindlog), files_under(hindlog.archive / "journal")) == before


@pytest.mark.parametrize("code", [0, 3])
def test_a_fork_made_since_the_last_run_is_found(hindlog, home, code):
    source = secret_session(home)
    if code:
        put(home / DATA / "opencode.db", "not a database" * 100)
    hindlog("sync", code=code)
    forked_file(home, source, B, t.turn(B, 1))
    assert B in hindlog("forget", A, "--yes", code=1).err


@pytest.mark.slow
def test_links_and_their_evidence_go(hindlog, home, shop):
    secret_session(home)
    t.write(home, B, [0])
    hindlog("sync")
    links = [
        {"session_id": session, "sha": shop.head(), "evidence": evidence}
        for session, evidence in ((A, PHRASE), (B, "stays"))
    ]
    assert add_given_links(open_archive(hindlog.archive), shop.path, links) == 2
    assert holders_of(hindlog.archive / "facts", PHRASE)
    erase(hindlog, A)
    assert hindlog.column("SELECT session_id FROM commit_links") == [B]


@pytest.mark.slow
def test_a_fork_that_arrives_after_the_plan_stops_it(hindlog, home):
    source = secret_session(home)
    hindlog("sync")
    archive = open_archive(hindlog.archive)
    plan = plan_forget(archive, Request([A]))
    forked_file(home, source, B, t.turn(B, 1))
    hindlog("sync")
    with pytest.raises(HindlogError, match="changed the plan"):
        forget(archive, plan)
    assert hindlog.sessions() == {A, B}


@pytest.mark.slow
def test_undo_allows_one_session_again(hindlog, home, tmp_path):
    secret_session(home)
    hindlog("sync")
    expected = hindlog.snapshot(), archives.restored(hindlog, tmp_path / "new")
    history_line(home, B, "second secret")
    t.write(home, B, [0])
    hindlog("sync")
    erase(hindlog, A, B)
    assert {each["session_id"] for each in hindlog("forget", "--list", "--json").json()} == {A, B}
    assert hindlog("forget", "--undo", A[:8], "--json").json() == {"allowed": [A]}
    hindlog("verify")
    hindlog("sync")
    assert (hindlog.snapshot(), archives.restored(hindlog, tmp_path / "new")) == expected
    assert holders_of(hindlog.archive, "second secret") == []
    erase(hindlog, A)


@pytest.mark.slow
def test_a_version_erased_before_an_undo_keeps_nothing_alive(hindlog, home):
    secret_session(home)
    hindlog("sync")
    history_line(home, B, "later")
    t.write(home, B, [0])
    hindlog("sync")
    hindlog("forget", B, "--yes")
    hindlog("forget", "--undo", B)
    erase(hindlog, A)


@pytest.mark.slow
def test_another_machines_tombstone_hides_at_once_and_erases_when_confirmed(
    hindlog, home, tmp_path, monkeypatch
):
    secret_session(home)
    t.write(home, B, [0])
    t.write(home, C, [0])
    hindlog("sync")
    there = Hindlog(shutil.copytree(hindlog.archive, tmp_path / "there"))
    with monkeypatch.context() as patch:
        patch.setenv("HOME", str(tmp_path / "other-home"))
        patch.setenv("XDG_STATE_HOME", str(tmp_path / "other-state"))
        assert remaining(there("forget", A, "--yes", "--json").json(), "host")
    history_line(home, A, f"{PHRASE}, again")
    hindlog("sync")
    archives.merge(there, hindlog)
    hindlog("sync")
    assert hindlog.sessions() == {B, C}
    assert [each["pending"] for each in hindlog("forget", "--list", "--json").json()] == [True]
    hindlog("forget", C, "--yes")
    assert A in hindlog("forget", "--pending", code=1).out
    erase(hindlog, "--pending")
    assert "nothing to erase" in hindlog("forget", "--pending").out


def test_a_tombstone_that_only_claims_this_host_still_needs_consent(hindlog, home):
    secret_session(home)
    t.write(home, B, [0])
    hindlog("sync")
    with open_archive(hindlog.archive).writing() as archive:
        claim = {"type": "forget", "host": archive.host, "at_ns": 1, "session_ids": [A]}
        archive.journal.append("elsewhere", [claim])
    hindlog("forget", B, "--yes")
    hindlog("forget", "--pending", code=1)
    hindlog("forget", "--undo", A)
    assert PHRASE in hindlog("cat", A).out


def test_destinations_are_named_and_other_caches_cleared(hindlog, home):
    secret_session(home)
    hindlog("sync")
    with open_archive(hindlog.archive).writing() as archive:
        record_push(archive, "s3://bucket/archive", [])
        put(archive.cache / "redacted/messages", PHRASE)
    assert remaining(erase(hindlog, A), "destination") == ["s3://bucket/archive"]


@pytest.mark.slow
def test_a_push_takes_the_erasure_along(hindlog, home, tmp_path, monkeypatch):
    monkeypatch.setattr(compaction, "_MIN_TAILS", 1)
    kept = history_line(home, B, "stays")
    hindlog("sync")
    secret_session(home)
    hindlog("sync")
    hindlog("push", tmp_path / "copy")
    erase(hindlog, A)
    hindlog("push", tmp_path / "copy")
    assert holders_of(tmp_path / "copy", PHRASE) == []
    Hindlog(tmp_path / "copy")("verify")
    assert archives.restored(Hindlog(tmp_path / "copy"), tmp_path / "new") == {
        ".claude/history.jsonl": kept
    }


def test_nothing_is_erased_while_the_journal_is_damaged(hindlog, home):
    secret_session(home)
    hindlog("sync")
    put(hindlog.archive / "journal/far/20260101T000000Z-0123456789abcdef.jsonl.zst", "junk")
    assert "verify --repair" in hindlog("forget", A, "--yes", code=1).err
    assert PHRASE in hindlog("cat", A).out


RECORDINGS = sorted(p.name.removesuffix(".tar.gz") for p in SHARED.glob("recordings/*.tar.gz"))


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize("name", RECORDINGS)
def test_each_recorded_session(hindlog, home, tmp_path, name):
    shutil.copytree(unpack_recording(name, tmp_path), home, dirs_exist_ok=True)
    hindlog("archive")
    typed = hindlog.rows(
        "SELECT text, list(DISTINCT root_session_id) FROM messages WHERE kind = 'prompt' GROUP BY 1"
    )
    # Words that JSON does not escape, and too many to be in a system prompt by chance.
    phrases = {max(re.findall("[A-Za-z ]+", text), key=len): roots for text, roots in typed}
    phrases = {phrase: set(roots) for phrase, roots in phrases.items() if len(phrase) > 20}
    assert phrases and all(holders_of(hindlog.archive / "objects", each) for each in phrases)
    gone = set()
    for root in sorted(set().union(*phrases.values())):
        if root not in gone:
            report = hindlog("forget", root, "--with-forks", "--yes", "--json").json()
            gone.update(each["session_id"] for each in report["sessions"])
            erased = [phrase for phrase, roots in phrases.items() if roots <= gone]
            assert holders_of(hindlog.archive, *erased) == []
    for command in ("archive", "rebuild", "verify"):
        hindlog(command)
    assert holders_of(hindlog.archive, *phrases) == []
