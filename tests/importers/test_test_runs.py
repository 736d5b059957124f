"""Which calls ran tests, and how they ended."""

import pytest
from kit.session import Session

from hindlog.importers.testing.command_lines import read_line
from hindlog.importers.testing.verdicts import judge

GO_OK = "ok  \tshop/cart\t0.01s\nok  \tshop/tax\t(cached)"
JEST_END = "Tests:       3 passed, 3 total\nSnapshots:   0 total\nTime: 1 s\nRan all test suites."
VITEST_END = "      Tests  3 passed (3)\n   Start at  10:00:00\n   Duration  1s\n"


def result(command, output="", exit_code=0):
    line = read_line(command)
    verdict = line and judge(line, output, exit_code)
    return verdict and verdict.result


RUNNERS = """pytest -q
.venv/bin/python -m pytest tests/
CI=1 timeout 60 uv run --with httpx pytest
python3 -m unittest discover
coverage run -m pytest
python manage.py test
python3 run.py --test
cd web && npm test
npm run test:unit -- --ci
pnpm --filter cart test
yarn jest
npx vitest run
npx playwright test
bun test
node --test
go test ./...
cargo +nightly test -p cart
cargo nextest run
make -j4 test
mise run test:ci
mise exec go@1.25 -- go test ./...
just test
./gradlew :app:testDebugUnitTest
mvn -q clean test
bundle exec rspec
bin/rails test
vendor/bin/phpunit
php artisan test
dotnet test
swift test
xcodebuild -scheme Shop test
mix test
ctest --output-on-failure
./run_tests.sh
bash scripts/test.sh
docker compose run --rm web pytest
bash -lc 'cd api && pytest'
(cd api && pytest)
set -o pipefail; pytest | tail -3"""

OTHERS = """pip install pytest
uv add pytest
which pytest
command -v pytest
grep -rn pytest .
git commit -m "Make pytest pass"
echo 'go test ./...'
test -f setup.py
cat tests/test_cart.py
pytest --collect-only
pytest --version
go test -c ./cart
go vet ./test
cargo test --no-run
npm install test
npm ci
yarn eslint test
make build-tests
make -n test
./gradlew build -x test
uv run ruff check tests
python tests/test_cart.py
bash /tmp/test.sh
make check"""


def test_runners_are_told_from_commands_that_only_name_one():
    assert [line for line in RUNNERS.split("\n") if result(line) != "pass"] == []
    assert [line for line in RUNNERS.split("\n")[:-1] if result(line, "", 1) != "fail"] == []
    assert [line for line in OTHERS.split("\n") if result(line)] == []


SUMMARIES = {
    "pytest": ("==== 3 passed, 1 skipped in 0.1s ====", "1 failed, 2 passed in 0.12s"),
    "python -m unittest": (
        "Ran 3 tests in 0.001s\n\nOK",
        "Ran 3 tests in 0.1s\n\nFAILED (errors=1)",
    ),
    "go test ./...": (GO_OK, f"{GO_OK}\nFAIL"),
    "mise run test": ("[test] ok  \tshop/cart\t0.01s", f"{GO_OK}\n[test] ERROR task failed"),
    "cargo test": (
        "test result: ok. 3 passed; 0 failed",
        "test result: FAILED. 2 passed; 1 failed",
    ),
    "npx jest": ("Tests:       3 passed, 3 total", "Tests:       1 failed, 2 passed, 3 total"),
    "npx vitest": (" Tests  \x1b[32m3 passed\x1b[0m (3)", " Tests  3 passed (3)\n Errors  1 error"),
    "npm test": ("  3 passing (9ms)", "  3 passing (9ms)\n  1 failing"),
    "node --test": ("# pass 3\n# fail 0", "# pass 2\n# fail 1"),
    "make test": ("3 passed in 0.1s", "3 passed in 0.1s\nmake: *** [Makefile:2: test] Error 1"),
    "make check": ("3 passed in 0.1s", "3 passed, 1 error in 0.1s"),
    "rspec": ("3 examples, 0 failures", "3 examples, 0 failures, 1 error occurred outside"),
    "phpunit": ("OK (3 tests, 5 assertions)", "FAILURES!\nTests: 3, Assertions: 5, Failures: 1."),
    "dotnet test": ("Passed!  - Failed:     0, Passed: 3", "Failed!  - Failed:     1, Passed: 2"),
    "swift test": ("Executed 3 tests, with 0 failures", "Executed 3 tests, with 1 failure (0 u"),
    "./gradlew test": ("BUILD SUCCESSFUL in 3s", "3 tests completed, 1 failed\nBUILD FAILED in 3s"),
    "mvn test": (
        "[INFO] Tests run: 3, Failures: 0, Errors: 0",
        "[ERROR] Tests run: 3, Failures: 1",
    ),
    "mix test": ("1 doctest, 3 tests, 0 failures", "3 tests, 1 failure"),
}


@pytest.mark.parametrize("runner", SUMMARIES)
def test_a_piped_run_is_judged_by_what_it_printed(runner):
    passed, failed = SUMMARIES[runner]
    assert result(f"{runner} 2>&1 | tail -20", passed) == "pass"
    assert result(f"{runner} 2>&1 | tail -20", failed) == "fail"
    assert result(f"{runner} 2>&1 | tail -20", "Compiling") in ("unknown", None)


@pytest.mark.parametrize(
    ("command", "output", "exit_code", "expected"),
    [
        ("go test ./... | head -2", GO_OK, 0, "unknown"),
        ("go test ./... | head -50", GO_OK, 0, "pass"),
        ("go test ./... | grep ok", GO_OK, 0, "unknown"),
        ("go test ./... | grep -E 'ok|FAIL'", GO_OK, 0, "pass"),
        ("go test ./... | grep FAIL", "", 1, "unknown"),
        ("go test -run Nope ./...", "ok  \tshop\t0.1s [no tests to run]", 0, "unknown"),
        ("go test ./...", GO_OK, None, "unknown"),
        ("go test ./... > log; tail -1 log", GO_OK, 0, "unknown"),
        ("npx jest | tail -5", f"Test Suites: 2 passed, 2 total\n{JEST_END}", 0, "pass"),
        ("npx jest | tail -5", f"Test Suites: 1 failed, 1 passed\n{JEST_END}", 0, "fail"),
        ("npx jest | tail -4", JEST_END, 0, "unknown"),
        ("npx jest | grep Tests:", "Tests: 3 passed, 3 total", 0, "unknown"),
        ("npx vitest run | tail -5", f" Test Files  2 passed (2)\n{VITEST_END}", 0, "pass"),
        ("npx vitest run | tail -4", VITEST_END, 0, "unknown"),
        ("npx playwright test | tail -1", "  3 passed (2.0s)", 0, "unknown"),
        ("npx playwright test | tail -2", "    a.spec.ts:3\n  3 passed (2.0s)", 0, "unknown"),
        ("npx playwright test | tail -3", "  ok 3 a.spec.ts\n\n  3 passed (2.0s)", 0, "pass"),
        ("cargo test | tail -4", "test result: ok. 3 passed\n\nerror: 1 target failed:", 0, "fail"),
        ("go test ./... | grep -iE 'ok|failed'", GO_OK, 0, "unknown"),
        ("mocha | grep -iE 'passing|failed'", "  3 passing (38ms)", 0, "unknown"),
        ("mocha | grep -E 'passing|FAIL'", "  3 passing (38ms)", 0, "unknown"),
        ("mocha | grep -E 'passing|failing'", "  3 passing (38ms)", 0, "pass"),
        ("make test | head -3", "pytest a\n1 passed in 0.01s\npytest b", 0, "unknown"),
        ("make test | grep passed", "1 passed in 0.01s", 0, "unknown"),
        ("make test | grep -E 'passed|failed'", "1 passed in 0.01s", 0, "pass"),
        ("npm test | grep -E '^# (pass|fail)'", "# pass 4\n# fail 0", 0, "pass"),
        ("pytest | grep passed", "1 passed in 0.01s", 0, "pass"),
        ("pytest | tail -1", "1 passed, 2 subtests passed in 0.01s", 0, "pass"),
        ("pytest | tail -1", "2 failed, 1 subtests passed in 0.01s", 0, "fail"),
        ("pytest | tail -2", "ERROR test_b.py\n!!!! Interrupted", 0, "fail"),
        ("pytest -s", "ERROR cart.py: no rate\n1 passed in 0.01s", 0, "pass"),
        ("python -m unittest", "Ran 2 tests in 0.002s\n\nOK (skipped=2)", 0, "unknown"),
        ("python -m unittest", "Ran 21 tests in 0.002s\n\nOK (skipped=2)", 0, "pass"),
        ("python -m unittest | tail -1", "FAILED (unexpected successes=1)", 0, "fail"),
        ("node --test", "# tests 4\n# suites 0\n# pass 0\n# fail 0\n# skipped 4", 0, "unknown"),
        ("node --test | tail -3", "\u2716 failing tests:\n\ntest at a.test.js:2:1", 0, "fail"),
        ("rspec | tail -1", "rspec ./spec/tax_spec.rb:4 # Tax rounds", 0, "fail"),
        ("ctest | tail -1", "Errors while running CTest", 0, "fail"),
        ("pytest || true", "", 0, "unknown"),
        ("pytest; git status", "clean", 0, "unknown"),
        ("pytest &", "", 0, "unknown"),
        ("pytest", "3 skipped in 0.1s", 0, "unknown"),
        ("pytest", "no tests ran in 0.1s", 5, "unknown"),
        ("pytest", "bash: pytest: command not found", 127, "unknown"),
        ("timeout 9 pytest", "....", 124, "unknown"),
        ("timeout 9 go test ./... | tail", f"{GO_OK}\nTerminated", 0, "unknown"),
        ("ruff check && pytest", "E501", 1, "unknown"),
        ("pytest && git push", "3 passed in 0.1s\nrejected", 1, "pass"),
        ("pytest | tail -1; npm test | tail -1", "3 passed in 0.1s\nsomething", 0, "unknown"),
        ('pytest > /dev/null; echo "exit $?"', "exit 1", 0, "fail"),
        ('pytest > /dev/null; echo "exit $?"', "exit 0", 0, "pass"),
        ('pytest | tail -0; echo "exit $?"', "exit 0", 0, "unknown"),
        ("pytest > /dev/null && echo fine || echo broken", "fine", 0, "pass"),
        ("git stash && pytest; git stash pop", "3 passed in 0.1s", 0, "unknown"),
    ],
)
def test_a_pass_needs_evidence(command, output, exit_code, expected):
    assert result(command, output, exit_code) == expected


def test_runs_are_followed_into_the_background_and_into_subagents(hindlog, home):
    def start(command, task):
        arguments = {"command": command, "run_in_background": True}
        session.call("Bash", arguments, f"Command running in background with ID: {task}.")

    session = Session(home).prompt("Test it.")
    start("pytest a", "b0001")
    start("pytest b | tail", "b0002")
    start("pytest c", "b0003")
    session.call("TaskOutput", {"task_id": "b0002"}, "<exit_code>0</exit_code>\n1 failed in 0.2s")
    session.prompt(
        "<task-notification>\n<task-id>b0001</task-id>\n<summary>Background command "
        '"Tests" completed (exit code 0)</summary>\n</task-notification>'
    )
    session.shell("pytest d > run.log 2>&1 &", "").shell("tail -1 run.log", "2 passed in 0.1s")
    session.shell("git stash").shell("pytest e", "2 passed in 0.1s").shell("git stash pop")
    session.refused("Bash", {"command": "pytest f"})
    session.subagent(lambda child: child.shell("pytest g", "1 failed in 0.1s", exit_code=1))
    hindlog("archive")
    assert hindlog.rows("SELECT command[8], result, session_id FROM test_runs ORDER BY ts") == [
        (name, ending, session.id)
        for name, ending in zip(
            "abcdeg", ["pass", "fail", "unknown", "pass", "unknown", "fail"], strict=True
        )
    ]
