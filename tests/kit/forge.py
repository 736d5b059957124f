"""GitHub's GraphQL API on loopback. It runs the queries, and enforces paging and rate limits.

forge.add_issue(11, body="Prices lack VAT.")
forge.add(
    12, commits=shop.log("main..tax"), state="OPEN", headRefName="tax", closes=[11],
    reviews=[review("APPROVED")], threads=[thread("tax.py", 3, "Round this.")],
    comments=["Looks fine."], checks={"tests": "IN_PROGRESS"},
)
forge.set_checks(12, {"tests": "SUCCESS"})    # which does not count as an update
"""

import base64
import json
import threading
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from graphql import GraphQLError, build_schema, graphql_sync

# The part of GitHub's schema that the mock serves. A test holds it against the published one.
SCHEMA = build_schema("""
scalar DateTime scalar GitObjectID scalar URI
type Query {
  viewer: User!  repository(owner: String!, name: String!): Repository  node(id: ID!): Node
}
interface Node { id: ID! }
interface Actor { login: String! }
type User implements Actor { login: String! }
type PageInfo { hasNextPage: Boolean!  endCursor: String }
enum IssueOrderField { CREATED_AT UPDATED_AT }
enum OrderDirection { ASC DESC }
input IssueOrder { field: IssueOrderField!  direction: OrderDirection! }
type Repository implements Node {
  id: ID!  nameWithOwner: String!
  pullRequest(number: Int!): PullRequest
  pullRequests(
    first: Int, after: String, orderBy: IssueOrder, headRefName: String
  ): PullRequestConnection!
  issue(number: Int!): Issue
  issues(first: Int, after: String, orderBy: IssueOrder): IssueConnection!
}
enum IssueState { OPEN CLOSED }
type Issue {
  number: Int!  title: String!  url: URI!  state: IssueState!  body: String!  author: Actor
  createdAt: DateTime!  updatedAt: DateTime!  closedAt: DateTime  repository: Repository!
}
enum PullRequestState { OPEN CLOSED MERGED }
enum PullRequestReviewDecision { APPROVED CHANGES_REQUESTED REVIEW_REQUIRED }
enum PullRequestTimelineItemsItemType { HEAD_REF_FORCE_PUSHED_EVENT }
type PullRequest implements Node {
  id: ID!  number: Int!  title: String!  url: URI!  state: PullRequestState!  body: String!
  createdAt: DateTime!  mergedAt: DateTime  updatedAt: DateTime!
  baseRefName: String!  headRefName: String!  headRefOid: GitObjectID!
  isDraft: Boolean!  isCrossRepository: Boolean!  reviewDecision: PullRequestReviewDecision
  author: Actor  mergeCommit: Commit
  commits(first: Int, last: Int, after: String): PullRequestCommitConnection!
  timelineItems(
    first: Int, after: String, itemTypes: [PullRequestTimelineItemsItemType!]
  ): PullRequestTimelineItemsConnection!
  reviews(first: Int, after: String): PullRequestReviewConnection
  reviewThreads(first: Int, after: String): PullRequestReviewThreadConnection!
  comments(first: Int, after: String): IssueCommentConnection!
  closingIssuesReferences(first: Int, after: String): IssueConnection
}
type Commit {
  oid: GitObjectID!  authoredDate: DateTime!  message: String!  statusCheckRollup: StatusCheckRollup
}
type PullRequestCommit { commit: Commit! }
type HeadRefForcePushedEvent { beforeCommit: Commit }
union PullRequestTimelineItems = HeadRefForcePushedEvent
enum PullRequestReviewState { APPROVED CHANGES_REQUESTED COMMENTED DISMISSED PENDING }
type PullRequestReview {
  author: Actor  body: String!  url: URI!  state: PullRequestReviewState!
  submittedAt: DateTime  commit: Commit
}
type PullRequestReviewThread implements Node {
  id: ID!  path: String!  line: Int  originalLine: Int  isResolved: Boolean!  isOutdated: Boolean!
  comments(first: Int, after: String): PullRequestReviewCommentConnection!
}
enum PullRequestReviewCommentState { PENDING SUBMITTED }
type PullRequestReviewComment {
  author: Actor  body: String!  url: URI!  createdAt: DateTime!
  state: PullRequestReviewCommentState!
}
type IssueComment { author: Actor  body: String!  url: URI!  createdAt: DateTime! }
enum StatusState { ERROR EXPECTED FAILURE PENDING SUCCESS }
enum CheckStatusState { COMPLETED IN_PROGRESS QUEUED }
enum CheckConclusionState { CANCELLED FAILURE NEUTRAL SKIPPED SUCCESS TIMED_OUT }
type StatusCheckRollup implements Node {
  id: ID!  state: StatusState!
  contexts(first: Int, after: String): StatusCheckRollupContextConnection!
}
union StatusCheckRollupContext = CheckRun | StatusContext
type CheckRun {
  name: String!  status: CheckStatusState!  conclusion: CheckConclusionState
  startedAt: DateTime  completedAt: DateTime  detailsUrl: URI  checkSuite: CheckSuite!
}
type CheckSuite { workflowRun: WorkflowRun }
type WorkflowRun { event: String!  workflow: Workflow! }
type Workflow { name: String! }
type StatusContext { context: String!  state: StatusState!  createdAt: DateTime!  targetUrl: URI }
""" + "".join(
    f"type {item}Connection {{ pageInfo: PageInfo!  nodes: [{item}] }}\n"
    for item in (
        *("Issue", "IssueComment", "PullRequest", "PullRequestCommit", "PullRequestTimelineItems"),
        *("PullRequestReview", "PullRequestReviewThread", "PullRequestReviewComment"),
        "StatusCheckRollupContext",
    )
))  # fmt: skip
EPOCH = 1_772_000_000


def iso(seconds):
    return seconds and datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _error(kind, message):
    return GraphQLError(message, extensions={"type": kind})


def _connection(keyed, first=None, after=None):
    """A page of (key, node) pairs in order of key. A cursor holds a key, as GitHub's do."""
    if first is None:
        raise _error("MISSING_PAGINATION_BOUNDARIES", "Give `first` or `last`.")
    if not 1 <= first <= 100:
        raise _error("EXCESSIVE_PAGINATION", f"{first} records is over the limit of 100.")
    if after is not None:
        try:
            start = json.loads(base64.b64decode(after))
        except ValueError:
            raise _error("INVALID_CURSOR_ARGUMENTS", "That is not a valid cursor.") from None
        keyed = [(key, node) for key, node in keyed if key > start]
    page = keyed[:first]
    cursor = base64.b64encode(json.dumps(page[-1][0]).encode()).decode() if page else None
    info = {"hasNextPage": len(keyed) > first, "endCursor": cursor}
    return {"pageInfo": info, "nodes": [node for _, node in page]}


def _paged(nodes):
    def resolve(_, itemTypes=None, last=None, **page):
        return {"nodes": nodes[-last:]} if last else _connection(list(enumerate(nodes)), **page)

    return resolve


def failing(kind):
    """As the value of a field, it makes that field fail with this type of error."""

    def resolve(*_, **__):
        raise _error(kind, "That did not work.")

    return resolve


def _said(body, login="reviewer"):
    author = {"__typename": "User", "login": login}
    return {"author": author, "body": body, "url": "https://github.com/c", "createdAt": iso(EPOCH)}


def review(state, body="", sha=None, login="reviewer"):
    commit = sha and {"oid": sha}
    return _said(body, login) | {"state": state, "submittedAt": iso(EPOCH), "commit": commit}


def thread(path, line, *bodies, state="SUBMITTED", **fields):
    where = {"path": path, "line": line, "originalLine": line}
    comments = _paged([_said(body) | {"state": state} for body in bodies])
    return where | {"isResolved": False, "isOutdated": False, "comments": comments} | fields


def _check(name, state, started_at=EPOCH, event="pull_request"):
    """A name with a slash is a commit status, and any other a job of the workflow CI."""
    if "/" in name:
        status = {"context": name, "state": state, "createdAt": iso(EPOCH)}
        return {"__typename": "StatusContext", **status}
    running = state in ("QUEUED", "IN_PROGRESS")
    return {
        "__typename": "CheckRun",
        "name": name,
        "status": state if running else "COMPLETED",
        "conclusion": None if running else state,
        "startedAt": None if state == "QUEUED" else iso(started_at),
        "completedAt": None if running else iso(EPOCH),
        "checkSuite": {"workflowRun": {"event": event, "workflow": {"name": "CI"}}},
    }


def _listed(items, orderBy, **page):
    """`items` has each one's update and node, by its number."""
    sign = -1 if orderBy["direction"] == "DESC" else 1
    by_update = orderBy["field"] == "UPDATED_AT"
    keyed = [([sign * at * by_update, sign * n], node) for n, (at, node) in items.items()]
    return _connection(sorted(keyed, key=lambda pair: pair[0]), **page)


def _found(items, key):
    if key not in items:
        raise _error("NOT_FOUND", f"Could not resolve {key}.")
    return items[key]


class Forge:
    """One server with one repository. `faults` maps a request's number, from 1, to its reply."""

    def __init__(self, full_name="acme/shop"):
        self.full_name = full_name
        self.token = "made-up-" + "0123456789" * 3
        self.repo_id = "repository-1"
        self.former_names = []
        self.pulls = {}
        self.issues = {}
        self.nodes = {}
        """What can be asked for by its id, besides the repository."""
        self.overrides = {}
        """Values in place of the repository's fields."""
        self._heads = {}
        self.requests = []
        self.faults = {}
        self.largest_page = 100
        """A query for more PRs than this times out."""
        self.limit = self.remaining = 5000
        self.reset = int(time.time()) + 3600
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.forge = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/graphql"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def environment(self):
        return {"GITHUB_GRAPHQL_URL": self.url, "GH_TOKEN": self.token}

    def add(
        self, number, updated_at=None, commits=(), former_heads=(), merge_sha=None, *,
        reviews=(), threads=(), comments=(), closes=(), checks=None, **fields,
    ):  # fmt: skip
        """Add or replace a PR, merged unless `state` says otherwise. A commit is (hash, time, text)."""
        updated_at = updated_at or EPOCH + number * 3600
        merged = fields.get("state", "MERGED") == "MERGED"
        nodes = [{"oid": o, "authoredDate": iso(at), "message": text} for o, at, text in commits]
        event = {"__typename": "HeadRefForcePushedEvent"}
        kind = "PullRequestReviewThread"
        threads = [self._node(kind, f"{number}.{n}", each) for n, each in enumerate(threads)]
        self._heads[number] = nodes[-1] if nodes else {}
        self.pulls[number] = updated_at, self._node("PullRequest", number, {
            "number": number,
            "title": f"Change {number}",
            "url": f"https://github.com/{self.full_name}/pull/{number}",
            "state": "MERGED",
            "body": "",
            "createdAt": iso(EPOCH),
            "updatedAt": iso(updated_at),
            "mergedAt": iso(updated_at) if merged else None,
            "mergeCommit": merge_sha and {"oid": merge_sha},
            "baseRefName": "main",
            "headRefName": f"topic-{number}",
            "headRefOid": nodes[-1]["oid"] if nodes else "0" * 40,
            "isDraft": False,
            "isCrossRepository": False,
            "author": {"__typename": "User", "login": "dev"},
            "commits": _paged([{"commit": node} for node in nodes]),
            "timelineItems": _paged([event | {"beforeCommit": h and {"oid": h}} for h in former_heads]),
            "reviews": _paged(list(reviews)),
            "reviewThreads": _paged(threads),
            "comments": _paged([_said(body) for body in comments]),
            "closingIssuesReferences": _paged([self.issues[each][1] for each in closes]),
            **fields,
        })  # fmt: skip
        if checks:
            self.set_checks(number, checks)

    def set_checks(self, number, checks):
        """For a PR that has a commit. `checks` has each one's state by name, or is `failing`.

        As a list, it has each run's name and state, and may have its start and its event.
        """
        if callable(checks):
            self._heads[number]["statusCheckRollup"] = checks
            return
        runs = list(checks.items()) if isinstance(checks, dict) else checks
        states = {run[1] for run in runs}
        state = "PENDING" if states & {"QUEUED", "IN_PROGRESS", "PENDING"} else "SUCCESS"
        if states & {"FAILURE", "ERROR", "TIMED_OUT", "CANCELLED"}:
            state = "FAILURE"
        rollup = {"state": state, "contexts": _paged([_check(*each) for each in runs])}
        self._heads[number]["statusCheckRollup"] = self._node("StatusCheckRollup", number, rollup)

    def add_issue(self, number, updated_at=None, **fields):
        updated_at = updated_at or EPOCH + number * 3600
        self.issues[number] = updated_at, _said("", "dev") | {
            "number": number,
            "title": f"Wish {number}",
            "url": f"https://github.com/{self.full_name}/issues/{number}",
            "state": "OPEN",
            "updatedAt": iso(updated_at),
            "repository": {"nameWithOwner": self.full_name},
            **fields,
        }  # fmt: skip

    def _node(self, kind, key, fields):
        node = self.nodes[f"{kind}-{key}"] = {"__typename": kind, "id": f"{kind}-{key}", **fields}
        return node

    def answer(self, authorization, request):
        """The status, headers and body."""
        self.requests.append({"authorization": authorization, **request})
        if fault := self.faults.get(len(self.requests)):
            return fault
        if authorization != f"Bearer {self.token}":
            return 401, {}, {"message": "Bad credentials"}
        if (
            "...Pull" in request["query"]
            and request["variables"].get("first", 0) > self.largest_page
        ):
            return 502, {}, {"errors": [{"message": "This may be the result of a timeout."}]}
        if time.time() >= self.reset:
            self.remaining, self.reset = self.limit, int(time.time()) + 3600
        allowed = self.remaining > 0
        self.remaining -= allowed
        counts = {"limit": self.limit, "remaining": self.remaining, "reset": self.reset}
        headers = {f"x-ratelimit-{name}": value for name, value in counts.items()}
        if not allowed:
            return (
                200,
                headers,
                {"errors": [{"type": "RATE_LIMITED", "message": "Over the quota."}]},
            )
        root = {"viewer": {"login": "dev"}, "repository": self._repository}
        root["node"] = lambda _, id: _found(self.nodes, id)
        result = graphql_sync(SCHEMA, request["query"], root, variable_values=request["variables"])
        errors = [
            {"message": e.message, "path": e.path, **e.extensions} for e in result.errors or ()
        ]
        return 200, headers, {"data": result.data} | ({"errors": errors} if errors else {})

    def _repository(self, _, owner, name):
        if f"{owner}/{name}".lower() not in (self.full_name.lower(), *self.former_names):
            raise _error("NOT_FOUND", "Could not resolve to a Repository.")
        return {
            "id": self.repo_id,
            "nameWithOwner": self.full_name,
            "pullRequest": lambda _, number: _found(self.pulls, number)[1],
            "pullRequests": self._listed_pulls,
            "issue": lambda _, number: _found(self.issues, number)[1],
            "issues": lambda _, **page: _listed(self.issues, **page),
        } | self.overrides

    def _listed_pulls(self, _, headRefName=None, **page):
        pulls = self.pulls.items()
        return _listed(
            {n: p for n, p in pulls if headRefName in (None, p[1]["headRefName"])}, **page
        )


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, headers, body = self.server.forge.answer(self.headers["Authorization"], request)
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(content)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
