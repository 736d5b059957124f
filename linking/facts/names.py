"""What each repository is called now, from the facts about renames and names that were used again."""

from collections.abc import Iterable
from typing import TypeVar

from hindlog.store.segments import Record

Key = TypeVar("Key")

RENAME, RELEASE = "rename", "release"
"""Both say that the repository `former` is now `name`. After a rename the former name still stands
for it, as on a forge. After a release it stands for another repository."""


class Names:
    """Say that `shop` is renamed `legacy` on Monday, and a new `shop` is found on Friday.

    Then a fact about `shop` is `legacy`'s if it was recorded before Friday. Renames are followed in
    their order: after a -> b and b -> c, both a and b are called c.
    """

    def __init__(self, records: Iterable[Record]) -> None:
        events = [record for record in records if not record.get("gone")]
        events.sort(key=lambda record: (record["at_ns"], record["former"], record["name"]))
        self.formers = {event["former"] for event in events}
        self.released = {event["former"] for event in events if event["type"] == RELEASE}
        self.changes = len(events)
        self.changed_ns: int = events[-1]["at_ns"] if events else 0
        self._present: dict[str, str] = {}
        self._until: dict[str, dict[int, str]] = {former: {} for former in self.released}
        """For a released name and the time of each release, what its holder is called now."""
        for event in events:
            self._follow(event)

    def now(self, repo: str, at_ns: int | None = None) -> str:
        """The present name of the repository that was called `repo` at some time, or still is."""
        if at_ns is not None:
            for released_ns, name in self._until.get(repo, {}).items():
                if at_ns < released_ns:
                    return name
        return self._present.get(repo, repo)

    def _follow(self, event: Record) -> None:
        former, name = event["former"], event["name"]
        # Several machines may each notice one release. The first one counts.
        if event["type"] == RELEASE and name in self._until[former].values():
            return
        self._present = _renamed(self._present, former, name)
        self._until = {key: _renamed(each, former, name) for key, each in self._until.items()}
        self._present.pop(name, None)
        if event["type"] == RENAME:
            self._present[former] = name
        else:
            self._present.pop(former, None)
            self._until[former][event["at_ns"]] = name


def _renamed(names: dict[Key, str], former: str, name: str) -> dict[Key, str]:
    return {key: name if value == former else value for key, value in names.items()}
