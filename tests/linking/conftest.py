import pytest

from hindlog.linking.digests import roster


@pytest.fixture(autouse=True)
def short_periods(monkeypatch):
    """So every rule here must find what it needs in the periods of other sessions."""
    monkeypatch.setattr(roster, "PERIOD_SESSIONS", 1)


@pytest.fixture
def sync(hindlog):
    """Archive and link, with any repositories named."""

    def run(*repos, code=0):
        hindlog("archive")
        options = [word for repo in repos for word in ("--repo", repo)]
        return hindlog("link", "--offline", *options, code=code)

    return run
