"""Which issue each PR and each session began as. Only closing references can need a forge."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from hindlog.linking import issues
from hindlog.linking.digests.timeline import Edit
from hindlog.linking.facts.log import oldest_first
from hindlog.linking.git.addresses import pull_url
from hindlog.linking.issues import BRANCH, CLOSES, PROMPT, IssueRef
from hindlog.linking.results.joined import AUTHOR, JoinedFacts, Link, RepoFacts
from hindlog.linking.results.work.timelines import Timelines
from hindlog.linking.sessions.activity import CallSite, IssueMention, SessionDigest
from hindlog.linking.times import NEVER

_METHODS = (CLOSES, BRANCH, PROMPT)


class Issue(NamedTuple):
    repo: str
    number: int


class IssueLink(NamedTuple):
    """A row of `issue_links`. It has either the number of a PR or a session."""

    issue_repo: str
    issue: int
    repo: str
    number: int | None
    session_id: str | None
    turn: int | None
    method: str
    evidence: str


class _Tie(NamedTuple):
    ref: IssueRef
    method: str
    evidence: str
    turn: int | None = None


def link_issues(joined: JoinedFacts, timelines: Timelines) -> list[IssueLink]:
    """One link for each issue and PR or session, by its surest evidence."""
    of_pulls: dict[tuple[str, int], list[_Tie]] = defaultdict(list)
    of_sessions: dict[tuple[str, str], list[_Tie]] = defaultdict(list)
    numbers = {number for repo in joined.repos.values() for number in repo.pulls}
    on_forge = oldest_first(joined.lookups.facts("pull_details", "number", numbers))
    for record in (*on_forge, *joined.pulls):
        for each in record.get("closes", ()):
            tie = _Tie(IssueRef(each["repo"], each["number"]), CLOSES, "the PR closes it")
            of_pulls[record["repo"], record["number"]].append(tie)
    for repo in joined.repos.values():
        for pull in repo.pulls.values():
            of_pulls[repo.name, pull.number] += _by_branch(pull.head_ref)
        for session_id, built in _built_by_session(repo).items():
            if session := joined.sessions.get(session_id):
                for number, tie in _through_session(session, built, timelines):
                    of_pulls[repo.name, number].append(tie)
    for session_id, repo_name in _only_repos(joined).items():
        of_sessions[repo_name, session_id] += _of_session(joined.sessions[session_id])

    links = [
        IssueLink(*issue, repo_name, number, None, None, tie.method, tie.evidence)
        for (repo_name, number), ties in sorted(of_pulls.items())
        for issue, tie in _surest(joined, repo_name, ties)
    ]
    for link in links:  # a PR's authors worked on its issue
        of_pull = joined.repo(link.repo).pull_links.get(link.number or 0, {})
        for session_id, authorship in of_pull.items():
            if authorship.role == AUTHOR:
                evidence = f"it built #{link.number}: {link.evidence}"
                tie = _Tie(IssueRef(link.issue_repo, link.issue), link.method, evidence)
                of_sessions[link.repo, session_id].append(tie)
    return links + [
        IssueLink(*issue, repo_name, None, session_id, tie.turn, tie.method, tie.evidence)
        for (repo_name, session_id), ties in sorted(of_sessions.items())
        for issue, tie in _surest(joined, repo_name, ties)
    ]


def _built_by_session(repo: RepoFacts) -> dict[str, dict[int, Link]]:
    built: dict[str, dict[int, Link]] = defaultdict(dict)
    for number, links in sorted(repo.pull_links.items()):
        for session_id, link in links.items():
            if link.role == AUTHOR:
                built[session_id][number] = link
    return built


def _only_repos(joined: JoinedFacts) -> dict[str, str]:
    """The repository of each session that has just one. In another, "#12" may be of either."""
    names = defaultdict(list)
    for repo in joined.repos.values():
        for session_id in repo.placements.keys() & joined.sessions.keys():
            names[session_id].append(repo.name)
    return {session_id: found[0] for session_id, found in names.items() if len(found) == 1}


def _by_branch(branch: str | None) -> list[_Tie]:
    ref = issues.of_branch(branch)
    return [_Tie(ref, BRANCH, f"the branch is {branch}")] if ref else []


def _by_mention(mention: IssueMention) -> list[_Tie]:
    words = "a prompt names it" if mention.how == PROMPT else "a commit or PR says it closes it"
    return [_Tie(ref, mention.how, words, mention.turn) for ref in mention.refs]


def _of_session(session: SessionDigest) -> Iterator[_Tie]:
    for mention in session.activity.issues:
        yield from _by_mention(mention)
    for branch in (session.branch, *session.activity.branches):
        yield from _by_branch(branch)


def _through_session(
    session: SessionDigest, built: Mapping[int, Link], timelines: Timelines
) -> Iterator[tuple[int, _Tie]]:
    """The issues of the PRs that a session built, from the calls that built them and its prompts."""
    activity = session.activity
    closing = {each.anchor: each for each in activity.issues if each.how == CLOSES}
    only_branch = session.branch if set(activity.branches) <= {session.branch} else None
    events = defaultdict(list)
    for number, link in built.items():
        for anchor in sorted(link.calls):
            if event := timelines.event_of(session.session_id, anchor):
                events[number].append(event)
            branch = event.branch if isinstance(event, CallSite) else None
            ties = _by_branch(branch or only_branch)
            if anchor in closing:
                ties += _by_mention(closing[anchor])
            yield from ((number, tie) for tie in ties)
    prompts = [each for each in activity.issues if each.how == PROMPT]
    for prompt in prompts:
        if number_built := _built_for(prompt, prompts, session.session_id, events):
            yield from ((number_built, tie) for tie in _by_mention(prompt))


def _built_for(
    prompt: IssueMention,
    prompts: list[IssueMention],
    session_id: str,
    events: Mapping[int, list[Edit | CallSite]],
) -> int | None:
    """The PR that a prompt led to: the first one worked on before another issue was asked for.

    Say that turn 1 asks for issue 11, turn 2 opens PR 20, and turn 3 asks for something else, which
    becomes PR 21. Only PR 20 is for issue 11. If one turn asks for five issues and opens five PRs,
    this prompt cannot tell which is which, though each subagent's own prompt can.

    `events` are the calls that built each PR.
    """
    later = [p.turn for p in prompts if p.caller == prompt.caller and p.turn > prompt.turn]
    first_turns = {}
    for number, calls in events.items():
        own = (call.turn for call in calls if prompt.caller in (session_id, call.caller))
        in_reach = [
            turn for turn in own if turn and prompt.turn <= turn < min(later, default=NEVER)
        ]
        if in_reach:
            first_turns[number] = min(in_reach)
    candidates = list(first_turns)
    if len(prompt.refs) == 1:
        candidates = [n for n in candidates if first_turns[n] == min(first_turns.values())]
    return candidates[0] if len(candidates) == 1 else None


def _surest(joined: JoinedFacts, repo_name: str, ties: list[_Tie]) -> list[tuple[Issue, _Tie]]:
    """For each issue its surest tie, with the first turn that refers to it."""
    by_issue = defaultdict(list)
    for tie in ties:
        if issue := _resolve(joined, repo_name, tie.ref):
            by_issue[issue].append(tie)
    found = []
    for issue, alike in sorted(by_issue.items()):
        best = min(alike, key=lambda tie: _METHODS.index(tie.method))
        first_turn = min(filter(None, (tie.turn for tie in alike)), default=None)
        found.append((issue, best._replace(turn=first_turn)))
    return found


def _resolve(joined: JoinedFacts, repo_name: str, ref: IssueRef) -> Issue | None:
    """None if the number is a PR's. GitHub and Gitea count PRs and issues together."""
    name = ref.repo or repo_name
    if name != repo_name and name.count("/") == 1:
        name = f"{repo_name.partition('/')[0]}/{name}"
    name = joined.facts.name_of(name)
    counts_apart = "/merge_requests/" in (pull_url(name, ref.number) or "")
    return (
        None if not counts_apart and joined.is_pull(name, ref.number) else Issue(name, ref.number)
    )
