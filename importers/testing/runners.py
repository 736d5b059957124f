"""Whether one simple command runs tests."""

import re
from collections.abc import Sequence
from enum import IntEnum


class RunsTests(IntEnum):
    NO = 0
    MAYBE = 1
    """As `make check` may. It counts if its output has a test runner's words."""
    YES = 2


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_RUNNERS = _words(
    """pytest py.test unittest nose2 nosetests behave jest vitest mocha ava jasmine karma uvu rspec
    cucumber phpunit pest paratest behat ctest bats shellspec gotestsum ginkgo prove busted"""
)
_WITH_TEST_COMMAND = _words(
    """go cargo cross dotnet swift mix deno flutter dart bazel bazelisk buck2 pants playwright ng
    rails artisan manage.py django-admin setup.py stack cabal dune lein meson forge crystal gleam
    nimble rebar3 terraform tofu react-scripts"""
)
_TEST_COMMANDS = _words("test t nextest spec runtest eunit ct")
_TASK_RUNNERS = _words(
    """npm pnpm yarn bun make gmake just task mise rake mvn mvnw gradle gradlew sbt mill xcodebuild
    ninja cmake zig composer hatch pdm pixi poe invoke inv nx turbo lerna moon mage fastlane tox nox"""
)
_NO_TASK = _words("install i add remove uninstall why view info ls list tasks help use search init")
_INTERPRETER = re.compile(
    r"python[\d.]*|py|pypy3?|coverage|node|tsx|ruby|php|perl|bash|sh|zsh|pwsh"
)
_WRAPPERS = _words(
    """time env timeout gtimeout nice nohup sudo exec command stdbuf caffeinate xvfb-run xcrun rtk
    cross-env dotenv npx pnpx bunx uvx if then else do while until ! {"""
)
_LAUNCHERS = _words(
    "uv poetry pipenv pipx pdm hatch pixi rye conda bundle devbox mise npm pnpm yarn bun"
)
_ELSEWHERE = _words("docker podman docker-compose kubectl ssh nix nix-shell")
_OTHER_PROGRAMS = _words("pip install which grep rg cat ls echo find rm build pull logs")
_TAKES_VALUE = _words(
    """--with --python --project --directory --group --extra --package --env-file --filter --cwd
    --prefix --dir --workspace -C -F -f -p -u -w -x -X -W"""
)
_RUNS_NOTHING = re.compile(
    r"--help|-h|--version|--collect-only|--co|--fixtures|--markers|--no-run|--dry-run|--show-only"
    r"|--?list(?:-?[tT]ests)?(?:=.*)?|--showConfig|--init|-DskipTests(?:=true)?"
)
_PREAMBLE = re.compile(r"\w+=.*|[\d.]+[smh]?|\+\w+", re.DOTALL)
_TEST_TASK = re.compile(r"(?:^|[:_-])(?:py|unit)?(?:tests?|specs?|e2e)(?:$|[:_A-Z-])|[a-z]Tests?$")
_PREPARES = re.compile(
    r"lint|build|clean|compile|classes|fmt|format|setup|gen\b|generate|deps|install|prepare|types?\b"
    r"|list|seed|reset|\bup$|\bdown$",
    re.IGNORECASE,
)
_BROAD_TASK = re.compile(
    r"(?:^|[:_/-])(?:check|ci|verify|validate|build|package|install|all|cov(?:erage)?|pre-?\w+)\b"
)
_TEST_SCRIPT = re.compile(
    r"(?:^|/)(?:run[_-]?)?(?:(?:all|unit|integration|e2e)[_-]?)?tests?(?:\.(?:sh|bash|ps1|bat|cmd))?$"
    r"|(?:^|/)run[_-]?tests?\.\w+$|(?:^|/)(?:scripts?|bin|\.?ci)/tests?[_-][\w-]+(?:\.sh)?$"
)
_SCRATCH = re.compile(r"(?:/private)?/(?:tmp|var/folders)/")
_MAX_WORDS = 60


def program_of(word: str) -> str:
    """`pytest` for `.venv/bin/pytest` and for `pytest.exe`."""
    name = word.replace("\\", "/").rpartition("/")[2]
    return re.sub(r"\.(?:exe|cmd|bat)$|(?<=.)@[\w.]+$", "", name)


def runs_tests(words: Sequence[str]) -> RunsTests:
    """`CI=1 uv run --with httpx python -m pytest -q` does. `pip install pytest` does not."""
    if any(_RUNS_NOTHING.fullmatch(word) for word in words):
        return RunsTests.NO
    return _runs(_from_program(words[:_MAX_WORDS]))


def names_a_runner(words: Sequence[str]) -> bool:
    """False for a task or a script, which may start several."""
    programs = set(map(program_of, words[:_MAX_WORDS]))
    return "--test" in words or not programs.isdisjoint(_RUNNERS | _WITH_TEST_COMMAND)


def _runs(words: Sequence[str]) -> RunsTests:
    if not words:
        return RunsTests.NO
    program, arguments = program_of(words[0]), words[1:]
    if program in _RUNNERS:
        return RunsTests.NO if arguments[:1] in (["list"], ["init"]) else RunsTests.YES
    if program in _WRAPPERS:
        return RunsTests.NO if arguments[:1] == ["-v"] else _runs(_from_program(arguments))
    if program in _ELSEWHERE:
        return _runs_elsewhere(arguments)
    if _INTERPRETER.fullmatch(program):
        return _interpreted(arguments)
    operands = _from_program(arguments)
    if program in _WITH_TEST_COMMAND:
        only_compiles = program == "go" and "-c" in arguments
        return (
            RunsTests.YES
            if _TEST_COMMANDS.intersection(operands[:1]) and not only_compiles
            else RunsTests.NO
        )
    if program == "cypress":
        return RunsTests.YES if "run" in operands[:1] else RunsTests.NO
    as_launcher = _launched(arguments) if program in _LAUNCHERS else RunsTests.NO
    if program in _TASK_RUNNERS:
        return max(as_launcher, _tasks(program, arguments))
    return as_launcher or (_script(words[0], arguments) if "/" in words[0] else RunsTests.NO)


def _from_program(words: Sequence[str]) -> Sequence[str]:
    """Without the assignments, options and time limit that come first."""
    for position, word in enumerate(words):
        is_value = position > 0 and words[position - 1] in _TAKES_VALUE and word not in _RUNNERS
        is_package = position > 0 and words[position - 1] == "--with"
        if not (is_value or is_package or word.startswith("-") or _PREAMBLE.fullmatch(word)):
            return words[position:]
    return []


def _launched(arguments: Sequence[str]) -> RunsTests:
    """For `uv run pytest`, `mise exec go@1.25 -- go test` and `yarn jest`."""
    operands = _from_program(arguments)
    if not operands:
        return RunsTests.NO
    if operands[0] not in ("run", "exec", "x", "dlx"):
        return (
            _runs(operands) if operands[0] in (*_RUNNERS, "playwright", "cypress") else RunsTests.NO
        )
    after_dashes = operands[operands.index("--") + 1 :] if "--" in operands else []
    found = _runs(_from_program(operands[1:]))
    return found or (_runs(after_dashes) if operands[0] != "run" else RunsTests.NO)


def _runs_elsewhere(arguments: Sequence[str]) -> RunsTests:
    """What stands between `docker compose run` and the command cannot be told from its form."""
    for position, word in enumerate(arguments):
        if (program := program_of(word)) in _OTHER_PROGRAMS:
            break
        if program in _RUNNERS | _WITH_TEST_COMMAND | _TASK_RUNNERS:
            return _runs(arguments[position:])
    return (
        RunsTests.MAYBE
        if any(map(_TEST_TASK.search, arguments)) and "run" in arguments
        else RunsTests.NO
    )


def _interpreted(arguments: Sequence[str]) -> RunsTests:
    if "--test" in arguments:
        return RunsTests.YES
    operands = _from_program(arguments)
    if not operands or arguments[0] in ("-c", "-e", "-n"):
        return RunsTests.NO
    if operands[0] == "run":  # coverage run -m pytest
        return _interpreted(operands[1:])
    return _runs(operands) or _script(operands[0], operands[1:])


def _tasks(program: str, arguments: Sequence[str]) -> RunsTests:
    own = arguments[: arguments.index("--")] if "--" in arguments else arguments
    tasks = [
        word
        for before, word in zip(["", *own], own, strict=False)
        if not word.startswith("-") and before not in _TAKES_VALUE and not _PREAMBLE.fullmatch(word)
    ]
    is_maven = program.startswith("mvn")
    if (_NO_TASK.intersection(tasks[:1]) and not is_maven) or ("make" in program and "-n" in own):
        return RunsTests.NO
    if tasks[:1] in (["exec"], ["x"], ["dlx"]) or (tasks == ["ci"] and program == "npm"):
        return RunsTests.NO
    if program in ("npm", "pnpm", "yarn", "bun", "mise", "hatch", "pdm", "pixi"):
        # These run one task. What follows it is that task's arguments, as in `yarn eslint test`.
        tasks = tasks[2:] if tasks[:1] == ["workspace"] else tasks
        tasks = [task for task in tasks if task not in ("run", "run-script", "r")][:1]
    if tasks == ["t"] or any(_TEST_TASK.search(t) and not _PREPARES.search(t) for t in tasks):
        return RunsTests.YES
    is_broad = not tasks or program in ("tox", "nox") or any(map(_BROAD_TASK.search, tasks))
    return RunsTests.MAYBE if is_broad else RunsTests.NO


def _script(path: str, arguments: Sequence[str]) -> RunsTests:
    """`python test_tax.py` exits 0 if it only defines tests, so its name alone is not believed."""
    is_named = _TEST_SCRIPT.search(path) and not _SCRATCH.match(path)
    if is_named or arguments[:1] in (["test"], ["--test"]):
        return RunsTests.YES if is_named or "." in program_of(path) else RunsTests.MAYBE
    is_hinted = re.search("test|spec", path, re.IGNORECASE) or _BROAD_TASK.search(path)
    return RunsTests.MAYBE if is_hinted else RunsTests.NO
