"""The turns that serve some work and neither write nor review it. They get no link, but a cost.

- Seeing it through, in any session: pushing, rebasing, merging, going into failed checks.
- Watching its checks or comments, or being told its number: in its authors' sessions or its checkout.
- Starting another agent on it, or being that agent.
- Planning it, in a session that hands the plan on or that ran in its worktree before it began.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from hindlog.linking.results.work.finder import WorkFinder, only
from hindlog.linking.results.work.launchers import Launcher
from hindlog.linking.results.work.works import Work
from hindlog.linking.sessions.activity import CallSite, Mention, SessionDigest
from hindlog.linking.sessions.mentions import ADVANCE, WATCH
from hindlog.linking.times import DAY_SECONDS, WEEK_SECONDS


def pin_support(finder: WorkFinder, launchers: Mapping[str, Launcher]) -> None:
    """Call it once the reviewers are known."""
    sessions = finder.joined.in_question
    handed_to = defaultdict(list)
    for session in finder.joined.sessions.values():
        for mark in session.activity.handed:
            handed_to[mark].append(session)
    first_built = {
        session_id: min(goals, key=lambda pin: (pin.at, pin.work.number or 0)).work
        for session_id, pins in finder.works.pins.items()
        if (goals := [pin for pin in pins if pin.is_goal])
    }
    for session in sessions:
        _pin_tending(finder, session)
        _pin_plans(finder, session, handed_to, first_built)
    _pin_launches(finder, launchers)
    for session in sessions:
        if not finder.works.pins.get(session.session_id) and not session.activity.edited:
            _pin_whole(finder, session, _begun_next_here(finder, session))


def _is_busy(finder: WorkFinder, session: SessionDigest, caller: str, turn: int) -> bool:
    """Whether one builds something or changes files in a turn. A session does what its subagents do."""
    pins = finder.works.pins.get(session.session_id, ())
    busy = {pin.caller for pin in pins if pin.is_goal and pin.turn == turn}
    busy.update(e.caller for e in finder.timelines.of(session.session_id).changes.get(turn, ()))
    return bool(busy) if caller == session.session_id else caller in busy


def _pin_tending(finder: WorkFinder, session: SessionDigest) -> None:
    session_id = session.session_id
    for (call, _), work in list(_tended(finder, session)):
        finder.works.pin(session_id, call, work)
    if session_id not in finder.works.authors:
        return
    for each in session.activity.commit_calls:  # git may have lost the commit, and so its link
        here = None if each.from_report else finder.here(session, each.call)
        if here and session_id in here.authors:
            finder.works.pin(session_id, each.call, here)


def _tended(finder: WorkFinder, session: SessionDigest) -> Iterator[tuple[Mention, Work]]:
    """Which of a session's mentions see some work through.

    In the main checkout, `gh pr checks 12` is only a look. But if `gh run rerun 99` follows, in that
    turn or a later one, both are for PR 12.
    """
    mentions = session.activity.mentions
    named = {
        mention: work
        for mention in mentions
        if (work := finder.named(session, mention)) and work.is_open(mention.call.at)
    }
    advanced = set()
    for mention in (each for each in mentions if each.target.verb == ADVANCE):
        call = mention.call
        work = named.get(mention) if mention.target.is_named else finder.here(session, call)
        if not work and not mention.target.is_named:
            work = _in_hand(finder, session, call, named)
            if work and _is_busy(finder, session, call.caller, call.turn):
                continue
        if work:
            advanced.add(work)
            yield mention, work
    for mention in (each for each in mentions if each.target.verb != ADVANCE):
        call, work = mention.call, named.get(mention)
        is_own = work and (work in advanced or session.session_id in work.authors)
        if not is_own:
            work = _watched_here(finder, session, mention, work)
        # If it was busy, it looked something up for work of its own.
        if work and not _is_busy(finder, session, call.caller, call.turn):
            yield mention, work


def _watched_here(
    finder: WorkFinder, session: SessionDigest, mention: Mention, named: Work | None
) -> Work | None:
    """The work in a call's checkout, if the call read its checks or comments."""
    if mention.target.verb != WATCH or (mention.target.is_named and not named):
        return None
    here = finder.here(session, mention.call)
    return here if not named or named is here else None


def _in_hand(
    finder: WorkFinder, session: SessionDigest, call: CallSite, named: Mapping[Mention, Work]
) -> Work | None:
    """What a step that names nothing is for, outside any work's checkout."""
    in_turn = [work for each, work in named.items() if each.call.turn == call.turn]
    watched = [
        (each.call.turn, work)
        for each, work in named.items()
        if each.target.verb == WATCH and each.call.caller == call.caller
        if each.call.seq <= call.seq and work.is_open(call.at)
    ]
    watched_in, last_watched = watched[-1] if watched else (None, None)
    if watched_in == call.turn:
        return last_watched
    return only(in_turn) or finder.only_open(session, call.at) or last_watched


def _pin_plans(
    finder: WorkFinder,
    session: SessionDigest,
    handed_to: Mapping[str, list[SessionDigest]],
    first_built: Mapping[str, Work],
) -> None:
    """Within a week, another session's first prompt holds the plan, or names the issue planned."""
    planned = []
    for call, mark in session.activity.plans:
        built = [
            work
            for other in handed_to.get(mark, ())
            if other is not session and call.at < (other.started_at or 0) < call.at + WEEK_SECONDS
            if (work := first_built.get(other.session_id))
            if session.session_id in work.repo.placements
        ]
        work = only(each for each in built if each.number) or only(built)
        if work and not _is_busy(finder, session, session.session_id, call.turn):
            planned.append((call, work))
    for call, work in planned:  # only now, since a goal makes its turn busy
        finder.works.pin(session.session_id, call, work, is_goal=True)


def _pin_launches(finder: WorkFinder, launchers: Mapping[str, Launcher]) -> None:
    """A call serves what the session that it started does itself, not what that one starts."""
    served = []
    for session_id, launcher in launchers.items():
        session = finder.joined.sessions[session_id]
        if session.activity.edited:
            continue
        if pins := finder.works.pins.get(session_id):
            work = only(pin.work for pin in pins)
        else:
            work = finder.of_launch(*launcher)
            _pin_whole(finder, session, work)
        if work:
            served.append((launcher, work))
    for launcher, work in served:  # only now, or the order of sessions would count
        finder.works.pin(launcher.session.session_id, launcher.launch.call, work)


def _begun_next_here(finder: WorkFinder, session: SessionDigest) -> Work | None:
    """The work that a session's worktree and branch were made for, if it began within a day."""
    spot, start = finder.timelines.spot(session, None, None), session.started_at or 0
    work = only(finder.works.at(spot) & finder.works.in_tree(spot)) if spot.branch else None
    return work if work and start < work.began_at < start + DAY_SECONDS else None


def _pin_whole(finder: WorkFinder, session: SessionDigest, work: Work | None) -> None:
    """Give some work all the turns of a session, up to the work's end."""
    if not work:
        return
    finder.timelines.followed_until[session.session_id] = work.ended_at  # a new turn is a new pin
    for stay in finder.timelines.of(session.session_id).stays:
        if stay.at <= work.ended_at:
            finder.works.pin(session.session_id, stay, work)
