"""Where a host's GraphQL API is, and which token, if any, was meant for that host.

Each variable belongs to one host. That is stricter than `gh`, because the hosts come from the
remotes of whatever the agents cloned. When GH_HOST names a ghe.com host, or GITHUB_SERVER_URL names
any host, as in Actions, GH_TOKEN and GITHUB_TOKEN go there and not to github.com. A token is never
stored or printed, and follows no redirect to another host.
"""

import ipaddress
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from hindlog.base.errors import EXIT_PARTIAL, HindlogError

_PUBLIC = "github.com"
_CLOUD_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN")
_SERVER_VARIABLES = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_LOGIN = "`gh auth token`"
_GH_SECONDS = 15  # gh may wait for a locked keychain
_HOST = re.compile(r"[a-z0-9][a-z0-9.-]*(:[0-9]+)?")


class ForgeError(HindlogError):
    """The forge did not answer in full. The message never holds a token."""

    exit_code = EXIT_PARTIAL


@dataclass(frozen=True)
class Access:
    url: str
    token: str = field(repr=False)
    source: str
    """Where the token came from, for messages."""


def access_to(host: str) -> Access | None:
    """None if there is no token for this host, as with every forge but GitHub. Sends nothing."""
    host = host.lower()
    if not _HOST.fullmatch(host):
        return None
    for source in _variables_for(host):
        if token := os.environ.get(source, "").strip():
            break
    else:
        source, token = _LOGIN, _stored_login(host)
    if not token:
        return None
    if not re.fullmatch(r"[!-~]+", token):
        raise ForgeError(f"{source} does not hold a token: it has spaces or odd characters in it.")
    return Access(_api_url(host, is_login=source == _LOGIN), token, source)


def is_github(host: str) -> bool:
    """Whether it is known to be GitHub. An Enterprise Server is known only by the user's word."""
    host = host.lower()
    return host == _PUBLIC or host.endswith(".ghe.com") or bool(_variables_for(host))


def is_loopback(url: str) -> bool:
    name = urlsplit(url).hostname or ""
    try:
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def _named(variable: str) -> str | None:
    """The host in a variable, which may be a URL."""
    return os.environ.get(variable, "").strip().lower().split("://")[-1].partition("/")[0] or None


def _variables_for(host: str) -> tuple[str, ...]:
    """gh offers the Enterprise variables to any host that it is pointed at. Here hosts come from the
    remotes of whatever an agent cloned, so the user must have named the host."""
    chosen, actions = _named("GH_HOST"), _named("GITHUB_SERVER_URL")
    is_cloud = host == _PUBLIC or host.endswith(".ghe.com")
    cloud_host = actions or (chosen if chosen and chosen.endswith(".ghe.com") else _PUBLIC)
    server = _SERVER_VARIABLES if not is_cloud and host == (chosen or actions) else ()
    return server + (_CLOUD_VARIABLES if host == cloud_host else ())


def _stored_login(host: str) -> str:
    if not (gh := shutil.which("gh")):
        return ""
    # With these set, gh prints them instead of the login, whatever the host.
    hidden = _CLOUD_VARIABLES + _SERVER_VARIABLES
    try:
        done = subprocess.run(
            [gh, "auth", "token", "--hostname", host],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env={name: value for name, value in os.environ.items() if name not in hidden},
            timeout=_GH_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if done.returncode else done.stdout.decode(errors="replace").strip()


def _api_url(host: str, is_login: bool) -> str:
    """An address that was set for a company's server must not get gh's login to github.com."""
    server = _named("GITHUB_SERVER_URL")
    url = _given_url() if host == (server or _PUBLIC) else None
    if url and (server or is_loopback(url) or not is_login):
        return url
    if host == _PUBLIC or host.endswith(".ghe.com"):
        return f"https://api.{host}/graphql"
    return f"https://{host}/api/graphql"


def _given_url() -> str | None:
    if url := os.environ.get("GITHUB_GRAPHQL_URL"):
        return _checked("GITHUB_GRAPHQL_URL", url)
    if url := os.environ.get("GITHUB_API_URL"):
        return _checked("GITHUB_API_URL", url.rstrip("/").removesuffix("/v3") + "/graphql")
    return None


def _checked(variable: str, url: str) -> str:
    try:
        parts = urlsplit(url)
        secure = parts.scheme == "https" or (parts.scheme == "http" and is_loopback(url))
        if secure and parts.hostname and parts.port != 0 and "@" not in parts.netloc:
            return url
    except ValueError:
        pass
    raise ForgeError(
        f"{variable} must be an https address without a user name (or http on this machine), "
        "since the token is sent there."
    )
