"""The tables of `cost` and `prs`, made to fit 80 columns."""

from collections import Counter
from collections.abc import Iterable, Iterator

from hindlog.answers.costs.pulls import MergedPull, PullsTotal, sum_of_known
from hindlog.answers.costs.spending import Amount, By, Cost, Group
from hindlog.answers.costs.sums import TOKEN_KINDS
from hindlog.answers.render.figures import UNKNOWN, dollars, short_number
from hindlog.base.columns import aligned, wrapped
from hindlog.base.text import DAY, counted, local_time, one_line

_WIDE = 110
_MOST_MODELS_NAMED = 3
_WITHOUT_A_PULL = {
    "default_branch": "(default branch, no PR)",
    "branch": "(other branches, no PR)",
    "none": "(no commit or PR)",
}


def cost_lines(cost: Cost, width: int | None) -> Iterator[str]:
    has_room = cost.by is not By.PR and (width is None or width >= _WIDE)
    kinds = TOKEN_KINDS if has_room else ()

    def row(name: str, amount: Amount) -> list[str]:
        cells = [name, f"{amount.sessions:,}"]
        cells += [short_number(getattr(amount, kind)) for kind in (*kinds, "tokens")]
        cells.append(dollars(amount.cost_usd))
        if cost.total.unpriced_tokens:
            cells.append(short_number(amount.unpriced_tokens) if amount.unpriced_tokens else "")
        return cells

    header = ["WEEK OF" if cost.by is By.WEEK else cost.by.upper(), "SESSIONS"]
    header += [kind.removesuffix("_tokens").replace("_", " ").upper() for kind in kinds]
    header += ["TOKENS", "COST", *(["UNPRICED"] if cost.total.unpriced_tokens else [])]
    repos = _repo_names(group.repo for group in cost.groups if group.repo)
    rows = [header, *(row(_name(group, repos), group) for group in cost.groups)]
    rows.append(row("Total", cost.total))
    yield from aligned(rows, right=range(1, len(header)), width=width)
    yield ""
    for note in _cost_notes(cost):
        yield from wrapped(one_line(note), width)


def _name(group: Group, repos: dict[str, str]) -> str:
    if group.repo and group.number is not None:
        state = "" if group.outcome == "merged_pr" else " (no merge known)"
        return f"{repos[group.repo]}#{group.number}{state} {group.title or ''}"
    return group.name or _WITHOUT_A_PULL.get(group.outcome or "", "(unknown)")


def _cost_notes(cost: Cost) -> Iterator[str]:
    total = cost.total
    if merged := [group for group in cost.groups if group.outcome == "merged_pr"]:
        spent = sum_of_known(group.cost_usd for group in merged)
        yield f"{counted(len(merged), 'merged PR')}: {dollars(spent)}."
    yield "Dollars are estimates at list prices, not your bill."
    if total.unpriced_tokens:
        models = ", ".join(cost.unpriced_models[:_MOST_MODELS_NAMED]) or "no model is named"
        if len(cost.unpriced_models) > _MOST_MODELS_NAMED:
            models += f" and {len(cost.unpriced_models) - _MOST_MODELS_NAMED} more"
        yield f"{short_number(total.unpriced_tokens)} tokens have no price and add no cost: {models}."
    if total.lower_bound_responses:
        responses = counted(total.lower_bound_responses, "response")
        yield f"The final token counts of {responses} were never saved, so these are lower bounds."
    if cost.sessions_without_counts:
        sessions = counted(cost.sessions_without_counts, "session")
        yield f"The agent saved no token counts for {sessions}, so no figure includes that work."


def pull_lines(pulls: list[MergedPull], total: PullsTotal, width: int | None) -> Iterator[str]:
    """`total` may be of more PRs than are shown."""
    repos = _repo_names(pull.repo for pull in pulls)
    rows = [["PR", "MERGED", "SESS.", "REVIEW", "COST", "TITLE"]]
    rows += [
        [
            f"{repos[pull.repo]}#{pull.number}",
            local_time(pull.merged_at, DAY) or UNKNOWN,
            str(pull.session_count()),
            _review(pull),
            _at_least(pull.cost_usd, pull.unpriced_tokens),
            pull.title or "",
        ]
        for pull in pulls
    ]
    yield from aligned(rows, right={2, 4}, width=width, whole={0, 1, 3})
    yield ""
    summary = (
        f"{counted(total.pull_requests, 'merged PR')}, {total.reviewed:,} reviewed by a session: "
        f"{short_number(total.tokens)} tokens, "
        f"{_at_least(total.cost_usd, total.unpriced_tokens)} at list prices."
    )
    if total.unpriced_tokens:
        summary += f" {short_number(total.unpriced_tokens)} tokens have no price and add no cost."
    if len(pulls) < total.pull_requests:
        summary += f" {len(pulls):,} shown."
    yield from wrapped(summary, width)


def _review(pull: MergedPull) -> str:
    if pull.reviewed:
        return "yes"
    if pull.forge_reviews:
        return "forge"
    return "no" if pull.sessions else "?"  # its transcripts may just not be here


def _at_least(cost_usd: float | None, unpriced_tokens: int | None) -> str:
    """`$1.50+` if some of the tokens have no price."""
    return dollars(cost_usd) + ("+" if unpriced_tokens and cost_usd is not None else "")


def _repo_names(repos: Iterable[str]) -> dict[str, str]:
    """What to write before `#12`: nothing for a single repository, else its last word if unique."""
    last = {repo: repo.rpartition("/")[2] for repo in repos}
    if len(last) == 1:
        return dict.fromkeys(last, "")
    uses = Counter(last.values())
    return {repo: name if uses[name] == 1 else repo for repo, name in last.items()}
