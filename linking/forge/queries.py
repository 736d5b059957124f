"""What GitHub is asked. The tests hold each query against its published schema."""

from collections.abc import Iterable
from typing import NamedTuple


class _Connection(NamedTuple):
    """A list that comes in pages."""

    owner: str
    """The type that has it."""
    first: int
    """How many items come with their owner. The rest are asked for with `MORE`."""
    item: str
    arguments: str = ""


_PAGE = "pageInfo { hasNextPage endCursor }"
_BY_UPDATE = "orderBy: {field: UPDATED_AT, direction: DESC}"
_SAID = "author { login } body url"
_CHECK = """
    ... on CheckRun {
      name status conclusion startedAt completedAt detailsUrl
      checkSuite { workflowRun { event workflow { name } } }
    }
    ... on StatusContext { context state createdAt targetUrl }"""


def _page(field: str, connection: _Connection, after: str = "") -> str:
    arguments = f"first: {100 if after else connection.first} {after} {connection.arguments}"
    return f"{field}({arguments}) {{ {_PAGE} nodes {{ {connection.item} }} }}"


_THREAD_COMMENTS = _Connection("PullRequestReviewThread", 10, f"{_SAID} createdAt state")
_CONTEXTS = _Connection("StatusCheckRollup", 100, _CHECK)
_THREAD = f"id path line originalLine isResolved isOutdated {_page('comments', _THREAD_COMMENTS)}"
_OF_PULL = {
    # `message`, since `messageHeadline` cuts long subjects.
    "commits": _Connection("PullRequest", 100, "commit { oid authoredDate message }"),
    "timelineItems": _Connection(
        "PullRequest",
        20,
        "... on HeadRefForcePushedEvent { beforeCommit { oid } }",
        "itemTypes: [HEAD_REF_FORCE_PUSHED_EVENT]",
    ),
    "reviews": _Connection("PullRequest", 50, f"{_SAID} state submittedAt commit {{ oid }}"),
    "reviewThreads": _Connection("PullRequest", 30, _THREAD),
    "comments": _Connection("PullRequest", 50, f"{_SAID} createdAt"),
    "closingIssuesReferences": _Connection(
        "PullRequest", 10, "...Issue repository { nameWithOwner }"
    ),
}

_ISSUE = """fragment Issue on Issue {
  number title url state body createdAt updatedAt closedAt author { login }
}"""
_BARE_PULL = """fragment BarePull on PullRequest {
  id number title url state mergedAt updatedAt headRefName headRefOid
  author { login } mergeCommit { oid }
}"""
_PULL = f"""fragment Pull on PullRequest {{
  ...BarePull body createdAt baseRefName isDraft isCrossRepository reviewDecision
  {" ".join(_page(field, connection) for field, connection in _OF_PULL.items())}
  head: commits(last: 1) {{
    nodes {{ commit {{ oid statusCheckRollup {{ id state {_page("contexts", _CONTEXTS)} }} }} }}
  }}
}}"""


def _query(
    variables: str = "", of_repository: str = "", of_issues: str = "", other: str = ""
) -> str:
    """Issues are asked for under a second name for the repository. If the token may not read
    them, GitHub then leaves out only that one."""
    repository = "repository(owner: $owner, name: $name)"
    text = f"""query($owner: String!, $name: String! {variables}) {{
  viewer {{ login }}
  {repository} {{ id nameWithOwner {of_repository} }}
  {of_issues and f"withIssues: {repository} {{ {of_issues} }}"}
  {other}
}}"""
    for name, fragment in (("Pull", _PULL), ("BarePull", _BARE_PULL), ("Issue", _ISSUE)):
        if f"...{name}" in text:  # an unused fragment is an error
            text += f"\n{fragment}"
    return text


_PAGING = ", $first: Int!, $after: String"
_LISTED = f"(first: $first, after: $after, {_BY_UPDATE})"

# A PR that GitHub cannot load comes as null. `numbers` then tells which one it was.
PULLS = _query(
    _PAGING,
    f"pullRequests{_LISTED} {{ {_PAGE} nodes {{ ...Pull }} }} "
    f"numbers: pullRequests{_LISTED} {{ nodes {{ ...BarePull }} }}",
    f"issues(first: 1, {_BY_UPDATE}) {{ nodes {{ updatedAt }} }}",
)
BARE_PULLS = _query(_PAGING, f"pullRequests{_LISTED} {{ {_PAGE} nodes {{ ...BarePull }} }}")
ISSUES = _query(_PAGING, of_issues=f"issues{_LISTED} {{ {_PAGE} nodes {{ ...Issue }} }}")
REPOSITORY_BY_ID = _query(
    ", $id: ID!", other="node(id: $id) { ... on Repository { nameWithOwner } }"
)
MORE = {
    (connection.owner, field): _query(
        ", $id: ID!, $after: String",
        other=f"node(id: $id) {{ ... on {connection.owner} "
        f"{{ {_page(field, connection, 'after: $after')} }} }}",
    )
    for field, connection in (
        *_OF_PULL.items(),
        ("comments", _THREAD_COMMENTS),
        ("contexts", _CONTEXTS),
    )
}
"""A further page of a list, by the type that has it and its name."""


def chosen(pulls: Iterable[int] = (), issues: Iterable[int] = (), by_branch: bool = False) -> str:
    """PR 12 comes as `pull12`, issue 7 as `issue7`, and those of `$branch` as `pullRequests`."""
    fields = [f"pull{n:d}: pullRequest(number: {n:d}) {{ ...Pull }}" for n in pulls]
    if by_branch:
        latest = f"first: 5, headRefName: $branch, {_BY_UPDATE}"
        fields.append(f"pullRequests({latest}) {{ nodes {{ ...Pull }} }}")
    of_issues = " ".join(f"issue{n:d}: issue(number: {n:d}) {{ ...Issue }}" for n in issues)
    return _query(", $branch: String!" if by_branch else "", " ".join(fields), of_issues)
