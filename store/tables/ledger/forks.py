"""What the ledger knows of the ties between families, for `forget` to follow."""

import json
from collections.abc import Collection, Iterator

from hindlog.store.tables.ledger import Ledger


class ForkIndex(Ledger):
    """Open it once the tables are up to date."""

    def roots(self) -> dict[str, str]:
        """Each session's family, also of subagents that have no file of their own."""
        return dict(self._db.execute("SELECT session_id, family FROM sessions"))

    def forks(self) -> Iterator[tuple[str, str]]:
        """Pairs of a session and a family that says it is its fork, or that repeats its records."""
        yield from self._db.execute(
            "SELECT DISTINCT forked_from, family FROM sessions WHERE forked_from IS NOT NULL"
        )
        for owner, *others in self._contested_keys(self.fingerprints()):
            # Two copies of a third session are not each other's forks, even if it is not archived.
            if owner.copied:
                continue
            for claim in others:
                if not owner.forked_from or owner.forked_from != claim.forked_from:
                    yield owner.session_id, claim.family

    def sharing_with(self, families: Collection[str]) -> list[str]:
        """The other families that have some of these families' records: sources and siblings."""
        rows = self._db.execute(
            """SELECT DISTINCT family FROM claims JOIN sessions ON id = session WHERE key IN (
                SELECT key FROM claims JOIN sessions ON id = session
                WHERE family IN (SELECT value FROM json_each(?))
            ) ORDER BY family""",
            (json.dumps(list(families)),),
        )
        return [family for (family,) in rows if family not in families]

    def title_holders(self) -> list[tuple[str, str]]:
        """Pairs of a session and another session's family whose files hold a title for it."""
        return self._db.execute(
            """SELECT DISTINCT session_id, titles.family
            FROM titles JOIN claims USING (key) JOIN sessions ON id = session
            WHERE NOT copied AND titles.family != sessions.family AND titles.family NOT LIKE '//%'"""
        ).fetchall()

    def description(self, session_id: str) -> str | None:
        """Its title."""
        ask = "SELECT title FROM sessions WHERE session_id = ?"
        row = self._db.execute(ask, (session_id,)).fetchone()
        return row[0] if row else None
