"""Seeing what an archive holds.

assert authors(hindlog, sha) == {session.id}
assert restored(hindlog, tmp_path / "new") == files_under(home)
"""

import shutil

import pyrage

from hindlog.store.archive import Archive
from hindlog.store.raw.catalog import Catalog
from kit.files import files_under, put

LASTING = ("format.json", "objects/", "journal/", "facts/")


def repos_of(hindlog, session):
    ask = f"SELECT repo FROM session_repos WHERE session_id = '{session.id}' ORDER BY 1"
    return hindlog.column(ask)


def authors(hindlog, sha):
    """The ids of the sessions that wrote a commit."""
    query = f"SELECT session_id FROM commit_links WHERE sha = '{sha}' AND role = 'author'"
    return set(hindlog.column(query))


def roles(hindlog, number):
    """The role of each session in a PR, by its id."""
    return dict(hindlog.rows(f"SELECT session_id, role FROM pr_links WHERE number = {number}"))


def restored(hindlog, folder):
    """The files that restoring everything gives."""
    shutil.rmtree(folder, ignore_errors=True)
    hindlog("restore", "--all", "--no-import", "--to", folder)
    return files_under(folder)


def objects(hindlog):
    """The path of each stored object, by its name."""
    return {path.stem: path for path in hindlog.archive.glob("objects/*/*")}


def lasting_files(folder):
    """The files that cannot be made again from others."""
    return {name: data for name, data in files_under(folder).items() if name.startswith(LASTING)}


def named_objects(folder):
    """The objects that an archive's versions name, and those that it has."""
    with Catalog.from_journal(Archive(folder)) as catalog:
        named = {name for version in catalog.versions() for name in version.objects}
        return named, set(catalog.objects.names())


def identity_in(key):
    return pyrage.x25519.Identity.from_str(key.read_text().split()[-1])


def decrypted(copy, key, folder):
    """Each file's content under its plain name, in a new folder."""
    for path in copy.archive.rglob("*.age"):
        _, name, content = pyrage.decrypt(path.read_bytes(), [identity_in(key)]).split(b"\n", 2)
        put(folder / name.decode(), content)
    return folder


def merge(source, target):
    """Copy one archive's journal and objects into another, as a user might by hand."""
    for name in ("journal", "objects"):
        shutil.copytree(source.archive / name, target.archive / name, dirs_exist_ok=True)
