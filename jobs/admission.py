"""Who may enter the archive: not forgotten sessions, and not excluded projects."""

import hashlib
import os

from hindlog.jobs.config import Config


def excluded_projects() -> list[str]:
    """The folders under `exclude` in the config file, as written and with links resolved."""
    paths = Config().paths("exclude")
    return sorted({form(path) for path in paths for form in (os.path.abspath, os.path.realpath)})


def rules_stamp() -> str:
    """Changes when the exclusion list does; empty without one. Call it once for a run."""
    projects = excluded_projects()
    return hashlib.sha256(ascii(projects).encode()).hexdigest()[:8] if projects else ""
