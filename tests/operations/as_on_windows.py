"""Runs a script, `python as_on_windows.py SCRIPT ARGUMENTS`, without what Python lacks on Windows.

The libraries are loaded first, since their builds for this system choose their POSIX code when they are imported.
"""

# ruff: noqa: F401

import asyncio
import fcntl
import os
import runpy
import shutil
import signal
import sys
import types
import uuid

import filelock
import mcp.server.mcpserver
import platformdirs
import prometheus_client
import psutil
import pydantic
import pymongo
import rich.console
import structlog
import tenacity
import typer
import urllib3

MISSING = {
    os: "register_at_fork fork getuid geteuid getgid killpg setsid getpgid fchmod fchown chown statvfs fdatasync "
    "pread pwrite uname nice O_NOFOLLOW O_DIRECTORY O_CLOEXEC O_NONBLOCK WNOHANG",
    signal: "SIGKILL SIGHUP SIGBUS SIGPIPE SIGUSR1 SIGUSR2 SIGALRM SIGCHLD SIGSTOP SIGQUIT alarm pthread_sigmask",
}


def locking(descriptor, _mode, _length):
    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def windows_lock(self):
    """The library's POSIX lock uses `os.fchmod`, and its Windows lock needs the real system."""
    descriptor = os.open(self.lock_file, os.O_RDWR | os.O_CREAT)
    try:
        locking(descriptor, 0, 1)
        self._context.lock_file_fd = descriptor
    except OSError:
        os.close(descriptor)


filelock.FileLock._acquire = windows_lock
usage = shutil.disk_usage("/")
shutil.disk_usage = lambda _: usage  # Windows has a call of its own for this.
for module, names in MISSING.items():
    for name in names.split():
        delattr(module, name)
sys.modules |= dict.fromkeys(("fcntl", "resource", "pwd", "grp", "termios", "pty"))
sys.modules["msvcrt"] = types.SimpleNamespace(locking=locking, LK_NBLCK=2)
sys.platform = "win32"
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
