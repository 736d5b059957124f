"""Which token goes where. Nothing here sends a request."""

import os

import pytest

from hindlog.linking.forge.access import ForgeError, access_to

HOSTS = ("github.com", "corp.ghe.com", "git.example.com", "gitlab.com", "github.com.example.com")
TOKENS = {"GH_TOKEN": "cloud", "GITHUB_TOKEN": "second", "GH_ENTERPRISE_TOKEN": "server"}


@pytest.fixture
def setenv(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    return lambda values: [monkeypatch.setenv(*pair) for pair in values.items()]


def tokens():
    return {host: access.token for host in HOSTS if (access := access_to(host))}


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, {}),
        (TOKENS, {"github.com": "cloud"}),
        (TOKENS | {"GH_TOKEN": ""}, {"github.com": "second"}),
        (TOKENS | {"GH_HOST": "corp.ghe.com"}, {"corp.ghe.com": "cloud"}),
        (
            TOKENS | {"GH_HOST": "Git.Example.com"},
            {"github.com": "cloud", "git.example.com": "server"},
        ),
        ({"GITHUB_ENTERPRISE_TOKEN": "server", "GH_HOST": "github.com"}, {}),
        (
            {"GITHUB_TOKEN": "job", "GITHUB_SERVER_URL": "https://git.example.com"},
            {"git.example.com": "job"},
        ),
    ],
)
def test_a_token_is_for_one_host(setenv, variables, expected):
    setenv(variables)
    assert tokens() == expected


@pytest.mark.skipif(os.name == "nt", reason="the stand-in for gh is a shell script")
def test_gh_is_asked_for_its_login_and_cannot_hand_back_a_variable(setenv, tmp_path):
    (tmp_path / "gh").write_text(
        '#!/bin/sh\n[ -n "$GH_ENTERPRISE_TOKEN" ] && echo "$GH_ENTERPRISE_TOKEN" && exit\n'
        '[ "$*" = "auth token --hostname git.example.com" ] && echo stored\n'
    )
    (tmp_path / "gh").chmod(0o755)
    setenv({"GH_ENTERPRISE_TOKEN": "server"})
    assert tokens() == {"git.example.com": "stored"}


@pytest.mark.skipif(os.name == "nt", reason="the stand-in for gh is a shell script")
def test_the_login_to_github_does_not_follow_an_address_set_for_another_server(setenv, tmp_path):
    (tmp_path / "gh").write_text("#!/bin/sh\necho stored\n")
    (tmp_path / "gh").chmod(0o755)
    setenv({"GITHUB_API_URL": "https://git.example.com/api/v3"})
    assert access_to("github.com").url == "https://api.github.com/graphql"


@pytest.mark.parametrize(
    ("host", "variables", "url"),
    [
        ("github.com", {}, "https://api.github.com/graphql"),
        ("corp.ghe.com", {}, "https://api.corp.ghe.com/graphql"),
        ("git.example.com", {}, "https://git.example.com/api/graphql"),
        (
            "github.com",
            {"GITHUB_API_URL": "https://x.example/api/v3/"},
            "https://x.example/api/graphql",
        ),
        ("github.com", {"GITHUB_GRAPHQL_URL": "http://[::1]:9/q"}, "http://[::1]:9/q"),
        (
            "git.example.com",
            {"GITHUB_GRAPHQL_URL": "https://api.github.com/graphql"},
            "https://git.example.com/api/graphql",
        ),
    ],
)
def test_the_address_of_the_api(setenv, host, variables, url):
    setenv(TOKENS | {"GH_HOST": host} | variables)
    assert access_to(host).url == url


@pytest.mark.parametrize(
    "variables",
    [
        {"GITHUB_GRAPHQL_URL": "http://x.example/graphql"},
        {"GITHUB_GRAPHQL_URL": "https://me:cloud@x.example/graphql"},
        {"GITHUB_GRAPHQL_URL": "https://x.example:port/"},
        {"GITHUB_API_URL": "x.example"},
        {"GH_TOKEN": "cloud\nand more"},
    ],
)
def test_a_bad_setting_is_named_but_not_shown(setenv, variables):
    setenv(TOKENS | variables)
    with pytest.raises(ForgeError, match=next(iter(variables))) as raised:
        access_to("github.com")
    assert "cloud" not in str(raised.value)
