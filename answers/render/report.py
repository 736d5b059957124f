"""The report as a page. This works out its charts and calendar; `templates/report.html` has the rest."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime, timedelta
from itertools import accumulate
from statistics import median
from typing import Any, NamedTuple

from hindlog.answers.costs.spending import Row
from hindlog.answers.costs.sums import TOKEN_KINDS
from hindlog.answers.render import charts, html
from hindlog.answers.render.blocks import Fields, Inline
from hindlog.answers.render.charts import Chart
from hindlog.answers.render.figures import dollars, round_bytes, round_dollars, short_number
from hindlog.base.text import human_bytes, zoned_time

_MONTHS_BACK, _MONTHS_AHEAD = 36, 12
_CALENDAR_WEEKS = 6
_EXPIRY_COUNTS = ("sessions", "files", "unsaved_files", "size_bytes")


class _Amount(NamedTuple):
    series: str
    day: date
    value: float


class _Calendar(NamedTuple):
    today: date
    weeks: list[list[date]]
    due: dict[date, Counter[str]]
    """For the days on which something expires, its `_EXPIRY_COUNTS` over all agents."""
    later: Counter[str]
    """The same for all days after the last week."""


class DiskAddresses(NamedTuple):
    """Where the bars of the disk charts lead, in their order."""

    agents: Sequence[str] = ()
    months: Sequence[str] = ()
    """One for each of `charted_months`."""
    largest: Sequence[str] = ()


def report_page(report: Row) -> str:
    """`report` is as `hindlog report --json` prints it."""
    days = [row["day"] for row in report["by_day"] if row["day"]]
    disk = report["disk"]
    return html.render(
        "report.html",
        report=report,
        scope=_scope(days, report["filters"]),
        headlines=_headlines(report),
        usage_charts=[_cost_chart(report, days), _token_chart(report, days)] if days else [],
        **(disk_values(disk, DiskAddresses()) if disk else {}),
    )


def disk_values(disk: Row, addresses: DiskAddresses) -> dict[str, Any]:
    """What `report_disk.html` needs."""
    return {
        "disk": disk,
        "addresses": addresses,
        "growth_chart": _growth_chart(disk),
        "calendar": _calendar(disk["expiry"]),
        "size_of": _size_of,
        "sizes_of": lambda groups: map(_size_of, groups),
    }


def _scope(days: list[date], filters: Row) -> str:
    parts = [f"{days[0]} to {days[-1]}"] if days else []
    for name, value in filters.items():
        parts.append(f"{name}: {zoned_time(value) if isinstance(value, datetime) else value}")
    return " · ".join(parts)


def _headlines(report: Row) -> Fields:
    totals, pulls, disk = report["totals"], report["pull_requests"], report["disk"]
    pairs: list[tuple[str, Inline]] = [
        ("Sessions", f"{totals['sessions']:,}"),
        ("Tokens", short_number(totals["tokens"])),
        ("List price", dollars(totals["cost_usd"])),
        ("Merged PRs", f"{len(pulls):,}"),
    ]
    if costs := [pull["cost_usd"] for pull in pulls if pull["cost_usd"] is not None]:
        pairs.append(("Median PR", dollars(median(costs))))
    if disk:
        pairs.append(("Archive", human_bytes(sum(disk["archive_bytes"].values()))))
    return Fields(pairs)


def _cost_chart(report: Row, days: list[date]) -> Chart | None:
    """The costliest models have a colour each, and the others share the last."""
    priced = [row["model"] for row in report["by_model"] if row["cost_usd"]]
    series = {model: model if n < charts.COLOURS - 1 else "other" for n, model in enumerate(priced)}
    amounts = [
        _Amount(series[row["model"]], row["day"], row["cost_usd"])
        for row in report["by_day_and_model"]
        if row["day"] and row["cost_usd"]
    ]
    return _over_time("Cost", days, series.values(), amounts, round_dollars)


def _token_chart(report: Row, days: list[date]) -> Chart | None:
    series = {kind: kind.removesuffix("_tokens").replace("_", " ") for kind in TOKEN_KINDS}
    amounts = [
        _Amount(series[kind], row["day"], row[kind] or 0)
        for row in report["by_day"]
        if row["day"]
        for kind in TOKEN_KINDS
    ]
    return _over_time("Tokens", days, series.values(), amounts, short_number)


def _over_time(
    subject: str,
    days: list[date],
    series: Iterable[str],
    amounts: list[_Amount],
    show: Callable[[float], str],
) -> Chart | None:
    unit, starts = charts.periods(days)
    sums: dict[tuple[str, date], float] = defaultdict(float)
    for amount in amounts:
        sums[amount.series, unit.start(amount.day)] += amount.value
    values = {name: [sums[name, start] for start in starts] for name in series}
    labels = [start.strftime(unit.label_pattern) for start in starts]
    return charts.stacked_columns(f"{subject} by {unit.name}", labels, values, show)


def _size_of(group: Row) -> int:
    """Uncompressed, whether the agent still has its files or only the archive does."""
    return int(max(group["source_bytes"], group["content_bytes"]))


def _growth_chart(disk: Row) -> Chart | None:
    """The running total for each month so far, then a forecast at the present rate.

    With 1 GB from January, 2 GB from March (now) and 0.5 GB a month, the columns are 1, 1 and 3,
    then 3.5, 4 and so on. What is older than the first column is counted in it.
    """
    added = _added_by_month(disk)
    first = min(added)
    totals = list(accumulate(map(float, added.values())))
    series = {"so far": totals}
    if disk["growth"] and (per_month := disk["growth"]["content_bytes_per_day"] * 365 / 12):
        forecast = [totals[-1] + per_month * (n + 1) for n in range(_MONTHS_AHEAD)]
        series = {
            "so far": totals + [0.0] * len(forecast),
            "forecast": [0.0] * len(totals) + forecast,
        }
    months = range(first, first + len(series["so far"]))
    labels = [f"{_first_day(month):%b %Y}" for month in months]
    title = "Growth of all transcripts, uncompressed"
    return charts.stacked_columns(title, labels, series, round_bytes)


def charted_months(disk: Row) -> list[date]:
    """The first day of each month in the growth chart, up to the present one."""
    return list(map(_first_day, _added_by_month(disk)))


def _added_by_month(disk: Row) -> dict[int, int]:
    """Bytes for each month's number, without a gap up to the present one."""
    today = date.today()
    now = _month_number(today.year, today.month)
    added: Counter[int] = Counter()
    for row in disk["by_month"]:
        year, month = map(int, row["name"].split("-"))
        added[min(max(_month_number(year, month), now - _MONTHS_BACK), now)] += _size_of(row)
    return {month: added[month] for month in range(min(added, default=now), now + 1)}


def _first_day(month_number: int) -> date:
    return date(month_number // 12, month_number % 12 + 1, 1)


def _month_number(year: int, month: int) -> int:
    """Months since the year 0, so that they can be counted across years."""
    return year * 12 + month - 1


def _calendar(expiry: list[Row]) -> _Calendar:
    due: dict[date, Counter[str]] = {}
    for row in expiry:
        due.setdefault(row["day"], Counter()).update({name: row[name] for name in _EXPIRY_COUNTS})
    today = date.today()
    monday = today - timedelta(today.weekday())
    weeks = [
        [monday + timedelta(weeks=week, days=day) for day in range(7)]
        for week in range(_CALENDAR_WEEKS)
    ]
    last_day = weeks[-1][-1]
    later = sum((counts for day, counts in due.items() if day > last_day), Counter[str]())
    return _Calendar(today, weeks, due, later)
