"""llmgov on its private cluster, with default settings but for the purge schedules."""

import os
import re
import secrets
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from .client import Client, Json
from .options import Options
from .process import Process, free_port, output_of, serving

# A scheduled purge would delete the seeded rows.
NO_SCHEDULES = {f"LLMGOV_JOBS_{job}_PURGE_SCHEDULE": "off" for job in ("PRIVACY", "TELEMETRY", "GOVERNANCE")}


class Server:
    def __init__(self, process: Process, directory: Path, database_url: str, admin_token: str) -> None:
        self.process, self.directory, self.database_url = process, directory, database_url
        self._admin_token = admin_token
        self.admin = self.new_admin()
        self._token = self.admin.json("POST", "/v1/tokens", {"name": "bench", "scopes": ["read", "runtime"]})["token"]

    def new_admin(self) -> Client:
        return Client(self.process.port, self._admin_token)

    def new_client(self) -> Client:
        """With a stored token, as a runtime has."""
        return Client(self.process.port, self._token)

    def sql(self, *statements: str) -> str:
        commands = [word for statement in statements for word in ("-c", statement)]
        return output_of(["psql", "-XqAt", "-v", "ON_ERROR_STOP=1", self.database_url, *commands]).strip()

    def timed_sql(self, statement: str, before: str = "", after: str = "") -> tuple[float, list[list[str]]]:
        """The seconds that psql measured, so without connecting, and the rows."""
        *rows, timing = self.sql(before, r"\timing on", statement, r"\timing off", after).splitlines()
        return float(timing.split()[1]) / 1000, [row.split("|") for row in rows]

    def fold(self) -> None:
        """Returns once the rollups hold all that is committed: a report folds before it reads."""
        client = self.new_client()
        for report in ("telemetry/summary", "governance/denials"):
            client.seconds("GET", f"/v1/{report}?since=2000-01-01&until=2000-01-02")


def clean_environment() -> dict[str, str]:
    return {key: value for key, value in os.environ.items() if not key.startswith(("LLMGOV", "DATABASE_URL"))}


@contextmanager
def llmgov(options: Options, directory: Path, settings: Mapping[str, str] | None = None) -> Iterator[Server]:
    directory.mkdir(parents=True, exist_ok=True)
    port, token, log = free_port(), secrets.token_hex(24), directory / "llmgov.log"
    env = clean_environment() | NO_SCHEDULES | {"LLMGOV_ADMIN_TOKEN": token, **(settings or {})}
    command = [options.binary, "serve", "--listen", f"127.0.0.1:{port}", "--data-dir", directory]
    with serving(command, env, log, port, "/readyz") as process:
        yield Server(process, directory, re.findall(r"postgres://\S+", log.read_text())[0], token)


@contextmanager
def fresh_llmgov(options: Options, catalogue: Json, settings: Mapping[str, str] | None = None) -> Iterator[Server]:
    with (
        tempfile.TemporaryDirectory(dir=options.scratch) as directory,
        llmgov(options, Path(directory), settings) as server,
    ):
        server.admin.seconds("PUT", "/v1/catalogue", catalogue)
        yield server
