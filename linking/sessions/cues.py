"""Noting in a session's activity what bears on reviews and costs, one call or message at a time."""

import re
from collections.abc import Iterable

from hindlog.linking.sessions import launches, looks, prompts, signals
from hindlog.linking.sessions.activity import Activity, CallSite, Launch, Mention, Plan, Sighting
from hindlog.linking.sessions.mentions import DIFF, FILES, GIVEN, LINK, MentionTarget

_SCRATCH = re.compile(r"(?:/private)?/tmp/[^/]+|.*/scratchpad/.*", re.IGNORECASE | re.DOTALL)
_NOTE = re.compile(
    r"(?:plan|review|revue|relecture|note|todo|memory|report|rapport|findings|handoff)[^/]*"
    r"(?:/[^/]+)?\.(?:md|txt)$",
    re.IGNORECASE,
)


def is_note(path: str) -> bool:
    """Whether a file is a plan, a report or scratch. To write one is not to change the project."""
    is_prose = path.lower().endswith((".md", ".txt"))
    return bool(_SCRATCH.fullmatch(path) or (is_prose and _NOTE.search(path)))


def is_code(path: str) -> bool:
    """A reviewer may write its findings down, under any name. It does not change code."""
    return not path.endswith((".md", ".txt")) and not is_note(path)


def note_command(
    activity: Activity, call: CallSite, command: str, output: str, failed: bool
) -> None:
    targets = list(signals.shell_targets(command, output, failed))
    targets += looks.diff_targets(command, output, failed)
    if any(target.verb == DIFF for target in targets):
        sample = looks.sample_of(output)
        targets = [t._replace(sample=sample) if t.verb == DIFF else t for t in targets]
    elif re.search(r"\.(?:diff|patch)\b", command):
        targets += looks.given_diff(output)
    mention(activity, call, [*targets, *looks.tending_targets(command)])
    activity.sightings += [Sighting(call, *tip) for tip in looks.shown_tips(command, output)]
    # A script may start the agent. Then only the id that it prints tells of that.
    if launches.starts_agent(command) or "session id: " in output[:1000]:
        note_launch(activity, call, command, output)


def note_launch(activity: Activity, call: CallSite, words: str, output: str) -> None:
    files = signals.named_files(words, None)
    launch = Launch(call, launches.session_ids(output), launches.words_of(words), files[:3])
    activity.launches.append(launch)


def note_file(activity: Activity, call: CallSite, shown: str) -> None:
    """A patch file was read. Tools show a file with a number before each line."""
    mention(activity, call, looks.given_diff(re.sub(r"(?m)^ *\d+(?:[→\t]|[:|] )", "", shown)))


def note_skill(activity: Activity, call: CallSite, arguments: str) -> None:
    """The agent took up a skill. That is as if its name had been typed as a command."""
    values = re.findall(r'": ?"([^"]*)"', arguments[:1000])
    if targets := prompts.review_targets("/" + " ".join(values)):
        activity.review_turns = sorted({*activity.review_turns, call.turn})
        mention(activity, call, targets)


def note_message(activity: Activity, call: CallSite, kind: str, text: str) -> None:
    if kind == "pr_link":
        mention(activity, call, (MentionTarget(LINK, *pull) for pull in signals.pulls_named(text)))
    elif kind == "context":  # such as what a slash command expands to
        mention(activity, call, looks.given_diff(text))
    elif kind == "plan":
        activity.plans += [Plan(call, mark) for mark in prompts.plan_marks(text)[:1]]
    else:
        if prompts.asks_for_review(text):
            activity.review_turns = sorted({*activity.review_turns, call.turn})
            mention(activity, call, prompts.review_targets(text))
        elif kind != "delegation" and prompts.asks_only_to_explain(text):
            activity.explaining_turns = sorted({*activity.explaining_turns, call.turn})
        mention(activity, call, looks.given_diff(text))
        if kind == "delegation":
            activity.tasks = sorted(
                {*activity.tasks, *((call.caller, m) for m in prompts.issue_marks(text))}
            )
        else:
            mention(activity, call, prompts.named_pulls(text))
            if prompts.asks_for_plan(text):
                activity.plans += [Plan(call, mark) for mark in prompts.issue_marks(text)]


def note_first_prompt(activity: Activity, text: str) -> None:
    activity.opening = launches.opening_of(text)
    activity.handed = prompts.plan_marks(text) + prompts.issue_marks(text)


def drop_own_diffs(activity: Activity) -> None:
    """For a session that changes the project: it looks at its own diff all the time."""

    def is_own(each: Mention) -> bool:
        is_local = each.target.verb in (DIFF, FILES, GIVEN) and not each.target.number
        return is_local and each.call.turn not in activity.review_turns

    activity.mentions = [each for each in activity.mentions if not is_own(each)]


def mention(activity: Activity, call: CallSite, targets: Iterable[MentionTarget]) -> None:
    activity.mentions += (Mention(call, target) for target in targets)
