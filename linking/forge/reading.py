"""Asking about one repository, and turning GitHub's answers into PRs and issues."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from hindlog.base.text import valid_utf8
from hindlog.linking.forge import queries
from hindlog.linking.forge.client import Client, NotFound, Overloaded, Reply, StaleCursor
from hindlog.linking.forge.paging import next_cursor
from hindlog.linking.issues import IssueRef
from hindlog.linking.pulls import (
    FAIL,
    NO_CHECKS,
    PASS,
    PENDING,
    SKIPPED,
    Check,
    Checks,
    Comment,
    Issue,
    PullCommit,
    PullDetails,
    PullRequest,
    Review,
)
from hindlog.linking.times import NEVER

Node = dict[str, Any]

_ROLLUP = ("head", "nodes", 0, "commit", "statusCheckRollup")
_RESULTS = {"SUCCESS": PASS, "NEUTRAL": SKIPPED, "SKIPPED": SKIPPED} | dict.fromkeys(
    ("EXPECTED", "PENDING", "QUEUED", "IN_PROGRESS", "REQUESTED", "WAITING"), PENDING
)
"""By GitHub's words for the state of a check. Any other is a failure."""


class Reader:
    """Collects what the answers tell. Whatever it has stays usable if a request then fails."""

    def __init__(self, host: str, owner: str, name: str) -> None:
        self._host, self._owner, self._name = host, owner, name
        self.pulls: dict[int, PullRequest] = {}
        self.issues: dict[int, Issue] = {}
        self.repo_id: str | None = None
        self.full_name: str | None = None
        self.login: str | None = None
        self.was_refused = False
        """The token may not read checks or issues."""

    def ask(self, client: Client, query: str, **variables: object) -> Reply:
        reply = client.query(query, owner=self._owner, name=self._name, **variables)
        repository = reply.data["repository"]
        self.repo_id, self.full_name = repository.get("id"), repository.get("nameWithOwner")
        self.login = (reply.data.get("viewer") or {}).get("login")
        self.was_refused |= bool(reply.refused)
        return reply

    def take_pull(self, client: Client, reply: Reply, *path: str | int) -> bool:
        """Take the PR at a path of the reply. False if GitHub could not give all of it."""
        if not (node := reply.at(*path)):
            return False
        pull = self.take_bare_pull(node)
        if reply.failed_within(path):
            return False
        try:
            commits = self._every(client, "PullRequest", node, "commits")
            pushes = self._every(client, "PullRequest", node, "timelineItems")
            checks_are_hidden = reply.is_refused((*path, *_ROLLUP))
            self.pulls[pull.number] = pull._replace(
                commits=tuple(_commit(each["commit"]) for each in commits),
                former_heads=tuple(filter(None, (_oid(p.get("beforeCommit")) for p in pushes))),
                details=self._details(client, node),
                checks=None if checks_are_hidden else self._checks(client, node),
                is_whole=True,
            )
        except (Overloaded, NotFound, StaleCursor):
            return False
        return True

    def take_bare_pull(self, node: Node) -> PullRequest:
        """Take what is known of a PR without any of its lists."""
        pull = PullRequest(
            number=int(node["number"]),
            title=_text(node["title"]),
            url=node["url"],
            state=node["state"].lower(),
            merged_at=_time(node["mergedAt"]),
            updated_at=seconds(node["updatedAt"]),
            merge_sha=_oid(node["mergeCommit"]) if node["mergedAt"] else None,
            head_ref=_text(node["headRefName"]),
            head_oid=node["headRefOid"],
            author=_login(node),
        )
        self.pulls[pull.number] = pull
        return pull

    def take_issue(self, node: Node) -> None:
        self.issues[int(node["number"])] = Issue(
            number=int(node["number"]),
            title=_text(node["title"]),
            url=node["url"],
            state=node["state"].lower(),
            author=_login(node),
            opened_at=seconds(node["createdAt"]),
            closed_at=_time(node["closedAt"]),
            updated_at=seconds(node["updatedAt"]),
            body=_text(node["body"]),
        )

    def take_issues(self, reply: Reply, numbers: Sequence[int]) -> None:
        """From the reply to `queries.chosen`."""
        for node in filter(None, (reply.at("withIssues", f"issue{n}") for n in numbers)):
            self.take_issue(node)

    def _every(self, client: Client, owner: str, node: Node, field: str) -> list[Node]:
        """The items of one of a node's lists, with those of its further pages."""
        found: list[Node] = []
        connection, cursor = node.get(field), None
        while connection:
            found += filter(None, connection["nodes"] or ())
            if not (cursor := next_cursor(connection, cursor)):
                break
            reply = self.ask(client, queries.MORE[owner, field], id=node["id"], after=cursor)
            if reply.failed_within(["node"]) or not (connection := reply.at("node", field)):
                raise Overloaded(f"it did not give all {field}.")
        return found

    def _details(self, client: Client, node: Node) -> PullDetails:
        def every(field: str) -> list[Node]:
            return self._every(client, "PullRequest", node, field)

        comments = [_comment(each) for each in every("comments")]
        for number, thread in enumerate(every("reviewThreads"), 1):
            comments += (
                _comment(each)._replace(
                    thread=number,
                    path=_text(thread["path"]),
                    line=thread["line"] or thread["originalLine"],
                    is_resolved=thread["isResolved"],
                    is_outdated=thread["isOutdated"],
                )
                for each in self._every(client, "PullRequestReviewThread", thread, "comments")
                if each.get("state") != "PENDING"
            )
        decision = node.get("reviewDecision")
        return PullDetails(
            base_ref=node.get("baseRefName"),
            body=_text(node.get("body")),
            is_draft=node.get("isDraft"),
            is_from_fork=node.get("isCrossRepository"),
            review_decision=decision and decision.lower(),
            opened_at=_time(node.get("createdAt")),
            closes=[self._closed(each) for each in every("closingIssuesReferences")],
            # A pending review, with its comments, is its author's private draft.
            reviews=[_review(each) for each in every("reviews") if each["state"] != "PENDING"],
            comments=comments,
        )

    def _closed(self, issue: Node) -> IssueRef:
        full_name = issue["repository"]["nameWithOwner"]
        if full_name != self.full_name:
            return IssueRef(f"{self._host}/{full_name}".lower(), int(issue["number"]))
        self.take_issue(issue)
        return IssueRef(None, int(issue["number"]))

    def _checks(self, client: Client, node: Node) -> Checks | None:
        last = ((node.get("head") or {}).get("nodes") or [None])[0]
        if not last:
            return None
        commit = last["commit"]
        if not (rollup := commit["statusCheckRollup"]):
            return Checks(commit["oid"], NO_CHECKS, [])
        contexts = self._every(client, "StatusCheckRollup", rollup, "contexts")
        checks = list(map(_check, _latest_runs(contexts)))
        result = _result(rollup["state"])
        # GitHub's sum still counts the runs that were replaced. Ours needs every check in sight.
        if len(checks) < len(contexts) and not self.was_refused:
            results = {check.result for check in checks}
            result = FAIL if FAIL in results else PENDING if PENDING in results else PASS
        return Checks(commit["oid"], result, checks)


def seconds(text: str) -> int:
    return int(datetime.fromisoformat(text).timestamp())


def _time(text: str | None) -> int | None:
    return seconds(text) if text else None


def _text(text: str | None) -> str:
    return valid_utf8(text or "")


def _oid(commit: Node | None) -> str | None:
    return commit["oid"] if commit else None


def _login(node: Node) -> str | None:
    return (node["author"] or {}).get("login")


def _result(state: str) -> str:
    return _RESULTS.get(state, FAIL)


def _commit(node: Node) -> PullCommit:
    """The subject is as git's %s: the first paragraph on one line."""
    paragraph = _text(node["message"]).replace("\r\n", "\n").strip("\n").partition("\n\n")[0]
    subject = " ".join(line.rstrip() for line in paragraph.split("\n"))
    return PullCommit(node["oid"], seconds(node["authoredDate"]), subject)


def _review(node: Node) -> Review:
    return Review(
        author=_login(node),
        at=_time(node["submittedAt"]),
        state=node["state"].lower(),
        sha=_oid(node["commit"]),
        body=_text(node["body"]),
        url=node["url"],
    )


def _comment(node: Node) -> Comment:
    return Comment(_login(node), _time(node["createdAt"]), _text(node["body"]), node["url"])


def _latest_runs(contexts: list[Node]) -> list[Node]:
    """Without the runs of a workflow's job that a later one replaced.

    A commit keeps a run that failed or was cancelled, beside the one that then passed. A run that
    has not started is the latest. The jobs of a push and of a PR are apart, as in `gh pr checks`.
    """

    def job_of(node: Node) -> tuple[str, str, str | None] | None:
        run = node["checkSuite"]["workflowRun"] if "checkSuite" in node else None
        return (run["workflow"]["name"], node["name"], run.get("event")) if run else None

    def started_at(node: Node) -> int:
        return _time(node.get("startedAt")) or (0 if node["conclusion"] else NEVER)

    latest: dict[object, int] = {}
    for node in contexts:
        if job := job_of(node):
            latest[job] = max(latest.get(job, 0), started_at(node))
    return [n for n in contexts if not (job := job_of(n)) or started_at(n) == latest[job]]


def _check(node: Node) -> Check:
    if "context" in node:  # a commit status, which is the older kind of check
        name, state, url, workflow = node["context"], node["state"], node["targetUrl"], None
        finished_at = None if _result(state) == PENDING else _time(node["createdAt"])
    else:
        name, state, url = node["name"], node["conclusion"] or node["status"], node["detailsUrl"]
        run = node["checkSuite"]["workflowRun"]
        workflow, finished_at = run and _text(run["workflow"]["name"]), _time(node["completedAt"])
    return Check(workflow, _text(name), _result(state), state.lower(), finished_at, url)
