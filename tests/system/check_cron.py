"""Have Debian's cron run the installed entry. Run it as root; it takes up to two minutes.

    sudo .venv/bin/python tests/system/check_cron.py /path/to/bin/hindlog

Every user must be able to run that hindlog. The scratch users, the spool, the mail and the daemon
exist only in namespaces of this check's own, so the machine's accounts and crontabs are untouched.
"""

import fcntl
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from kit import transcripts
from kit.session import session_id

INSIDE = "--inside"
PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
FIRST_UID = 61_000
# A plain home gives one crontab line; an odd one needs a script; the third archive is held.
HOMES = {"hl-plain": "plain", "hl-odd": "Zoë's 100% $HOME", "hl-busy": "busy"}
NEIGHBOUR = "* * * * * echo the neighbour ran\n"


class User:
    def __init__(self, name, uid, top, program):
        self.name, self.uid, self.program = name, uid, program
        self.home = top / HOMES[name]
        self.session = session_id(uid)
        self.env = {"HOME": str(self.home), "PATH": PATH, "LANG": "C.UTF-8"}
        # Cron does not know this variable, so the session is found only if the entry carries it.
        self.env["CLAUDE_CONFIG_DIR"] = str(self.home / "moved" / ".claude")
        transcripts.write(self.home / "moved", self.session, range(2))
        for path in (self.home, *self.home.rglob("*")):
            os.chown(path, uid, uid)

    def run(self, *args, stdin=""):
        ids = {"user": self.uid, "group": self.uid, "extra_groups": []}
        done = subprocess.run(
            args, input=stdin, capture_output=True, text=True, env=self.env, cwd="/", **ids
        )
        assert done.returncode == 0, f"{args}: {done.stdout}{done.stderr}"
        return done.stdout

    def hindlog(self, *args):
        return self.run(self.program, *args)

    def outcome(self):
        runs = json.loads(self.hindlog("schedule", "show", "--json"))["runs"]
        ended = [r["outcome"] for r in runs if r["trigger"] == "schedule" and r["duration_ms"]]
        return next(iter(ended), None)


def cover(target, top, text):
    stand_in = top / f"stand-in-{Path(target).name}"
    stand_in.write_text(text)
    stand_in.chmod(0o644)
    subprocess.run(["mount", "--bind", stand_in, target], check=True)


def make_private(top, users):
    shutil.copy("/usr/sbin/cron", top / "cron")  # its folder makes way for a sendmail of our own
    for folder in ("/run", "/etc/cron.d", "/var/spool/cron", "/usr/sbin"):
        subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "none", folder], check=True)
    spool = Path("/var/spool/cron/crontabs")
    spool.mkdir()
    shutil.chown(spool, "root", "crontab")
    spool.chmod(0o1730)
    cover("/etc/crontab", top, "")
    accounts = "".join(f"{u.name}:*:{u.uid}:{u.uid}::{u.home}:/bin/sh\n" for u in users)
    cover("/etc/passwd", top, Path("/etc/passwd").read_text() + accounts)
    (top / "mail").mkdir()
    (top / "mail").chmod(0o1777)
    sendmail = Path("/usr/sbin/sendmail")
    sendmail.write_text(f"#!/bin/sh\ncat > {top}/mail/$$\n")
    sendmail.chmod(0o755)


def check(program, top):
    users = [User(name, FIRST_UID + n, top, program) for n, name in enumerate(HOMES)]
    plain, odd, busy = users
    make_private(top, users)
    at = time.strftime("%H:%M", time.localtime(time.time() + 75))
    for user in users:
        user.run("crontab", "-", stdin=NEIGHBOUR)
        for _ in range(2):
            user.hindlog("schedule", "install", "--with", "cron", "--at", at)
        table = user.run("crontab", "-l")
        assert table.startswith(NEIGHBOUR) and table.count("\n") == 2, table
        print(f"{user.name}: {table.splitlines()[1]}")
    with open(busy.home / ".local/share/hindlog/lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        cron = subprocess.Popen([top / "cron", "-f"], env={"PATH": PATH})
        try:
            deadline = time.monotonic() + 180
            while not all(user.outcome() for user in users):
                assert cron.poll() is None, "cron ended"
                assert time.monotonic() < deadline, "cron did not run the entries"
                time.sleep(5)
            time.sleep(2)  # for the mail
        finally:
            cron.terminate()
            cron.wait()
    assert [user.outcome() for user in users] == ["ok", "ok", "busy"]
    for user in (plain, odd):
        assert user.hindlog("cat", user.session).encode() == transcripts.turns(user.session, (0, 1))
    mails = [path.read_text() for path in (top / "mail").iterdir()]
    assert mails, "the neighbour's mail is missing, so silence proves nothing"
    assert all("the neighbour ran" in mail for mail in mails), mails
    for user in users:
        user.hindlog("schedule", "remove")
        assert user.run("crontab", "-l") == NEIGHBOUR
    print("Passed: cron saved both sessions, the overlap was recorded, and hindlog mailed nothing.")


def main():
    if len(sys.argv) == 3 and sys.argv[1] == INSIDE and os.getpid() == 1:
        with tempfile.TemporaryDirectory() as folder:
            os.chmod(folder, 0o755)
            check(sys.argv[2], Path(folder))
    elif len(sys.argv) == 2 and os.geteuid() == 0:
        apart = ["unshare", "--mount", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
        command = [*apart, sys.executable, __file__, INSIDE, os.path.abspath(sys.argv[1])]
        sys.exit(subprocess.run(command, env={"PATH": PATH}).returncode)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main()
