#!/usr/bin/env python3
"""Run the checks that need a real S3 server and Spark. Linux only.

python tests/system/run.py [--tools DIR] [pytest's arguments]

Use a Python that has hindlog and pytest. SeaweedFS and Java come from conda-forge, through
micromamba, and pyspark from PyPI; they are installed in DIR once. The checks then run in a network
namespace that has only loopback, with a cleared environment.
"""

import argparse
import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parent.parent
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def install(tools: Path) -> None:
    programs, spark = tools / "programs", tools / "spark"
    if not all((programs / "bin" / name).exists() for name in ("weed", "java")):
        if not shutil.which("micromamba"):
            sys.exit("Install micromamba first: SeaweedFS and Java come from conda-forge.")
        create = ["micromamba", "create", "-y", "-q", "-r", tools / "mamba", "-p", programs]
        subprocess.run([*create, "-c", "conda-forge", "seaweedfs=4", "openjdk=17"], check=True)
    if not (spark / "bin" / "spark-submit").exists():
        venv.create(spark, with_pip=True, symlinks=True)
        pip = [spark / "bin" / "python", "-m", "pip", "install", "--quiet"]
        subprocess.run([*pip, "pyspark>=4,<5"], check=True)


def run_isolated(pytest_arguments: list[str]) -> None:
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    os.chdir(PROJECT)
    pytest = ["-m", "pytest", "-q", "-o", "python_files=check_*.py", str(HERE)]
    os.execv(sys.executable, [sys.executable, *pytest, *pytest_arguments])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tools", type=Path, default=PROJECT / ".venv" / "system")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options, rest = parser.parse_known_args()
    if options.isolated:
        run_isolated(rest)
    tools = options.tools.resolve()
    install(tools)
    if not (unshare := shutil.which("unshare")):
        sys.exit("Install util-linux first: the checks run under `unshare`.")
    env = {"PATH": os.environ["PATH"], "HINDLOG_TEST_TOOLS": str(tools)}
    isolate = [unshare, "--net", "--map-root-user"]
    os.execve(unshare, [*isolate, sys.executable, __file__, "--isolated", *rest], env)


if __name__ == "__main__":
    main()
