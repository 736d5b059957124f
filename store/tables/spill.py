"""Where DuckDB puts what does not fit in memory. That is transcripts' text, and a kill leaves it.

So it goes in the archive's cache, which is closed to other users and which `forget` clears. DuckDB
makes the folder only when it needs it, which is seldom.
"""

import os
import shutil
import tempfile
import time
from contextlib import suppress

from hindlog.store.archive import Archive

PREFIX = "spill-"
_ABANDONED_SECONDS = 24 * 3600


def new_folder(archive: Archive) -> str:
    """A path for one connection. The caller removes it."""
    if not os.access(archive.cache, os.W_OK):
        # One that DuckDB made among the system's temporary files would be open to every user.
        return tempfile.mkdtemp(prefix="hindlog-")
    for folder in archive.cache.glob(f"{PREFIX}*"):
        with suppress(FileNotFoundError):
            if time.time() - folder.stat().st_mtime > _ABANDONED_SECONDS:
                remove(str(folder))
    return str(archive.cache / f"{PREFIX}{os.urandom(8).hex()}")


def remove(folder: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)
