"""Which of the agents' files `reclaim` could free, judged from the catalog alone."""

from collections import defaultdict

from hindlog.jobs.archive import source_stamp
from hindlog.jobs.copies import second_copies
from hindlog.jobs.discover import Survey
from hindlog.store.catalog import Catalog
from hindlog.store.hosts import this_host


def reclaimable(catalog: Catalog, found: Survey, *, only_copy: bool = False) -> set[str]:
    """The keys of `found.sources` whose whole session is archived as it stands, at any age.

    Without `only_copy`, a verified push must hold it too. It opens no source, so it is an upper
    bound: `reclaim` also spares what is in use, linked to, or needed by a fork that stays.
    """
    host, pushed = this_host(create=False) or "", second_copies(catalog.archive)
    if not (only_copy or pushed):
        return set()
    stamps = catalog.stamps(host)
    root_of = {h.holder: root for root, held in catalog.families().items() for h in held}
    latest = catalog.query(
        """SELECT path, session_id, sha256, max(archived_ns) FROM versions
        WHERE host = ? AND session_id IS NOT NULL AND NOT hidden GROUP BY path""",
        host,
    )
    families: dict[str, dict[str, bool]] = defaultdict(dict)
    for path, session_id, sha256, _ in latest:
        if each := found.sources.get(path):
            saved = stamps.get(path) == source_stamp(each)
            families[root_of[session_id]][path] = saved and (only_copy or sha256.hex() in pushed)
    return {path for safe in families.values() if all(safe.values()) for path in safe}
