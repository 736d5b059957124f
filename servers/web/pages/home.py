"""The first page: open and merged PRs, open branches, and what `status` worries about."""

from typing import NamedTuple

from starlette.responses import Response

from hindlog.answers.browse.branches import latest_branches
from hindlog.answers.browse.pulls import ORDERS, ListedPull, list_merged, list_open
from hindlog.answers.costs.pulls import sum_of_known
from hindlog.answers.review.gates import explained_percent
from hindlog.base.errors import UsageError
from hindlog.servers.web.visit import Visit
from hindlog.store.tables.query import Tables

_PER_PAGE = 25


class Listed(NamedTuple):
    unmerged: list[ListedPull]
    merged: list[ListedPull]


def home(visit: Visit) -> Response:
    sort, page = visit.choice("sort", ORDERS), visit.number("page") or 1
    try:
        listed = pulls_shown(visit, sort, page)
    except UsageError as error:
        listed = {"mistake": str(error)}
    repo, clean = visit.query.get("repo"), visit.snapshot.clean
    branches = visit.slowly(("branches", repo), lambda t: latest_branches(t, repo), lasts=False)
    worries = visit.from_machine(visit.machine.worries)
    return visit.page(
        "home.html",
        **listed,
        sort=sort,
        page=page,
        branches=clean(branches),
        worries=clean(worries),
    )


def listed_pulls(visit: Visit) -> Listed | None:
    """All that fit the filters, or None for now."""
    filters, snapshot = visit.filters(), visit.snapshot

    def ask(tables: Tables) -> Listed:
        efforts = snapshot.efforts
        return Listed(list_open(tables, filters, efforts), list_merged(tables, filters, efforts))

    return visit.slowly(("pulls", *visit.typed_filters.items()), ask)


def pulls_shown(visit: Visit, sort: str, page: int) -> dict[str, object]:
    """The template's values for one page of the list."""
    if not (listed := listed_pulls(visit)):
        return {"mistake": None, "merged": None, "gates": None}
    unmerged, merged = listed.unmerged if page == 1 else [], listed.merged
    shown = sorted(merged, key=ORDERS[sort])[(page - 1) * _PER_PAGE : page * _PER_PAGE]
    pulls = tuple((pull.repo, pull.number) for pull in unmerged + shown)
    snapshot, percent = visit.snapshot, explained_percent()
    gates = visit.slowly(("gates", pulls, percent), lambda _: snapshot.gates(pulls, percent))
    return {
        "mistake": None,
        "unmerged": unmerged,
        "merged": shown,
        "total": len(merged),
        "cost_usd": sum_of_known(pull.effort.cost_usd for pull in merged),
        "has_more": len(merged) > page * _PER_PAGE,
        "gates": gates,
    }
