"""A real PostgreSQL from conda-forge, on loopback, with a password and its default durability."""

import asyncio
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import rattler


@contextmanager
def postgres(programs: Path | None = None) -> Iterator[dict[str, str]]:
    """Yields the settings by which the `eventsourcing` library reaches it. With no `programs`, it installs them."""
    user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory(prefix="learngate-postgres-") as name:
        folder, password = Path(name), secrets.token_hex(16)
        if programs is None:
            asyncio.run(_install(folder))
        binaries = programs.absolute() if programs else folder / "env/bin"
        (folder / "password").write_text(password)
        if user:
            shutil.chown(folder, user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]

        def run(program: str, *arguments: str) -> None:
            command = [str(binaries / program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--username=bench", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C")
        run("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k ''")
        try:
            settings = {"DBNAME": "postgres", "HOST": "127.0.0.1", "PORT": port, "USER": "bench", "PASSWORD": password}
            yield {f"POSTGRES_{key}": str(value) for key, value in settings.items()}
        finally:
            run("pg_ctl", "stop", "-m", "fast")


async def _install(folder: Path) -> None:
    gateway = rattler.Gateway(cache_dir=folder / "index")
    found = await rattler.solve(
        ["conda-forge"], ["postgresql"], gateway=gateway, virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(found, folder / "env", cache_dir=folder / "packages", show_progress=False)
