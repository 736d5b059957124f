"""The two uses of the network in linking: `git fetch`, and asking a forge for PRs and issues."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hindlog.linking.git.read import Git, GitError, location_at
from hindlog.linking.state import LinkReport
from hindlog.store.archive import Archive

if TYPE_CHECKING:
    from hindlog.linking.forge.download import Fetched


def fetch_all(paths: Iterable[str], report: LinkReport) -> None:
    """Fetch `origin` and `upstream` in each clone, or else its first remote."""
    from hindlog.linking.git.remote import fetch_branches

    for location in filter(None, (location_at(Path(path)) for path in paths)):
        try:
            remotes = Git(location).lines("remote")
            usual = [name for name in remotes if name in ("origin", "upstream")]
            for remote in usual or remotes[:1]:
                fetch_branches(location, remote)
        except GitError as error:
            report.failures.append(str(error))


def ask_forges(
    archive: Archive,
    forges: dict[str, dict[str, Any]],
    asked: set[str],
    without_token: set[str],
    report: LinkReport,
) -> bool:
    """Ask for the PRs of the repositories not yet in `asked`. True if the facts have changed.

    `forges` is `LinkState.forges`, and is updated with how far each was read. The hosts that
    could have been asked with a token are added to `without_token`.
    """
    from hindlog.linking.forge.access import ForgeError, access_to, is_github

    news = False
    has_token: dict[str, bool] = {}
    for repo in sorted(forges.keys() - asked):
        asked.add(repo)
        host, owner, name = repo.split("/")
        try:
            if host not in has_token:
                has_token[host] = bool(access_to(host))
        except ForgeError:
            has_token[host] = True  # fetching will say what is wrong
        if not has_token[host] and is_github(host):
            without_token.add(host)
        if has_token[host]:
            from hindlog.linking.forge.download import fetch_pulls

            progress = forges[repo]
            wanted = (progress["since"], progress.get("issues", ()))
            fetched = fetch_pulls(host, owner, name, progress["state"], *wanted)
            report.failures += filter(None, [fetched.failure])
            report.notes += filter(None, [fetched.note])
            if fetched.asked:
                news |= _record_answer(archive, repo, fetched, progress)
            if fetched.moved_to:
                asked.remove(repo)  # the name now stands for a repository that is still unread
    return news


def _record_answer(
    archive: Archive, repo: str, fetched: "Fetched", progress: dict[str, Any]
) -> bool:
    """Record an answer in the facts. True if they have changed.

    Every answer repeats the newest PRs. Opening the facts is slow, so an answer that equals the
    last one is dropped first.
    """
    import hashlib

    digest = hashlib.sha256(ascii(fetched).encode()).hexdigest()[:16]
    if digest == progress.get("answer"):
        return False
    from hindlog.linking.facts.log import Facts
    from hindlog.linking.forge.record import record_fetched

    facts = Facts(archive)
    record_fetched(archive, facts, repo, fetched)
    progress.update(state=fetched.state, answer=digest)
    return facts.save()
