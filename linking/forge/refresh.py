"""One PR as it is this minute, for someone who is waiting."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from hindlog.linking.facts.log import Facts
from hindlog.linking.forge import queries
from hindlog.linking.forge.access import ForgeError, access_to
from hindlog.linking.forge.client import ODD_ANSWER, Client, Reply
from hindlog.linking.forge.reading import Reader
from hindlog.linking.forge.record import record_pulls
from hindlog.linking.issues import of_branch
from hindlog.store.archive import Archive

_REQUEST_SECONDS = 12
_LARGEST_NUMBER = (1 << 31) - 1


class Refreshed(NamedTuple):
    number: int | None = None
    """The PR, if the forge has it."""
    asked: bool = False
    """False if the repository has no forge, or there is no token for it."""
    failure: str | None = None
    """Why the facts about the PR may be out of date, as a sentence for the user."""


def refresh_pull(
    archive: Archive,
    repo: str,
    number: int | None = None,
    branch: str | None = None,
    issues: Sequence[int] = (),
) -> Refreshed:
    """Put a PR into the facts, with its reviews, checks and issues. The next link makes the tables.

    Without `number` it is the PR of `branch`: the open one, or else the latest. The `issues` are
    read too, and so is the one that the branch is named after. It takes one request, unless one of
    the PR's lists is longer than a page. It needs the lock, waits out no rate limit, and raises
    nothing for a failure of the forge.
    """
    if repo.count("/") != 2:
        return Refreshed()
    host, owner, name = repo.split("/")
    reader, named = Reader(host, owner, name), of_branch(branch)
    wanted = sorted(n for n in {*issues, named.number if named else 0} if _is_number(n))
    cause = None
    try:
        if not (access := access_to(host)):
            return Refreshed()
        facts = Facts(archive)
        state: dict[str, Any] = next((record["state"] for record in facts.own("forge", repo)), {})
        client = Client(access, patience_seconds=0, request_seconds=_REQUEST_SECONDS)
        client.wait_until(state.get("not_before") or 0)
        reply, path = _ask(client, reader, number, branch, wanted)
        if state.get("repo_id") not in (None, reader.repo_id):
            raise ForgeError("another repository has that name now. Run `hindlog link`.")
        reader.take_issues(reply, wanted)
        is_whole = reader.take_pull(client, reply, *path) if path else False
        if not is_whole and (reader.pulls or reply.failed_within(["repository"])):
            cause = "it cannot give all of the PR."
        record_pulls(archive, facts, repo, reader.pulls.values(), reader.issues.values())
        facts.save()
    except ForgeError as error:
        cause = str(error)
    except ODD_ANSWER:
        cause = "its answer is not in the form that GitHub documents."
    failure = cause and f"Cannot ask GitHub about {repo}: {cause}"
    return Refreshed(next(iter(reader.pulls), None), True, failure)


def _is_number(number: int) -> bool:
    return 0 < number <= _LARGEST_NUMBER


def _ask(
    client: Client, reader: Reader, number: int | None, branch: str | None, issues: list[int]
) -> tuple[Reply, tuple[str | int, ...]]:
    """The reply, and the PR's path in it. That is empty if a branch has none."""
    if number is not None or not branch:
        pulls = [number] if number and _is_number(number) else []
        return reader.ask(client, queries.chosen(pulls, issues)), ("repository", f"pull{number}")
    reply = reader.ask(client, queries.chosen(issues=issues, by_branch=True), branch=branch)
    nodes: list[Any] = reply.data["repository"]["pullRequests"]["nodes"]

    def is_ours(node: dict[str, Any]) -> bool:
        """Anyone's fork may have a branch of the same name."""
        return not node["isCrossRepository"] or (node["author"] or {}).get("login") == reader.login

    ours = [position for position, node in enumerate(nodes) if node and is_ours(node)]
    ours.sort(key=lambda position: nodes[position]["state"] != "OPEN")
    return reply, ("repository", "pullRequests", "nodes", ours[0]) if ours else ()
