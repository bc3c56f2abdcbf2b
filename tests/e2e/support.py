"""What the end-to-end tests share: the program, scratch databases and job builders."""

import contextlib
import itertools
import json
import os
import select
import signal
import sqlite3
import subprocess
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

from pymysql.constants import CLIENT
from pymysql.converters import encoders
from servers import PASSWORD, USER

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("SLUICE", ROOT / "build/release/sluice")).resolve()
# Only a hang takes this long, even under a sanitizer on a busy machine.
PATIENCE = 120
# Fixtures that between them cover both servers and both write paths.
EACH_SERVER = ["mysql", "mysql_no_infile", "mariadb"]


def wait_for(condition, what, seconds=PATIENCE):
    """Polls `condition`, and returns its first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def add_numbers(server):
    """Creates `shared.numbers`, whose column `n` runs from 1 to 100,000."""
    digits = " UNION ".join(f"SELECT {digit} d" for digit in range(10))
    with server.connect() as connection, connection.cursor() as cursor:
        cursor.execute("CREATE DATABASE shared")
        cursor.execute(
            f"CREATE TABLE shared.numbers (n INT PRIMARY KEY) WITH digits AS ({digits})"
            " SELECT 1 + a.d + 10 * b.d + 100 * c.d + 1000 * d.d + 10000 * e.d AS n"
            " FROM digits a, digits b, digits c, digits d, digits e ORDER BY n"
        )
    return server


def make_job(reader, writer, channel=1, **setting):
    return {
        "job": {
            "setting": {"speed": {"channel": channel}} | setting,
            "content": [{"reader": reader, "writer": writer}],
        }
    }


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str
    report: dict | None

    @property
    def output(self):
        return self.stdout + self.stderr

    def expect(self, status=0, /, **counts):
        """Checks the exit status, the given report fields, and that every row is accounted for."""
        assert self.status == status, self.output
        assert PASSWORD not in self.output + json.dumps(self.report)
        if counts:
            assert self.report, self.output
            assert {name: self.report[name] for name in counts} == counts, self.output
        if self.report:
            settled = sum(self.report[name] for name in ("written", "skipped", "filtered", "dirty"))
            assert self.report["read"] == settled, self.report
            assert (self.report["status"] == "succeeded") == (status == 0), self.report
        return self


class Process(subprocess.Popen):
    """The program, running. Its output goes to files, so it never blocks on a pipe."""

    def __init__(self, arguments, stem, report, **options):
        self.stdout_path = stem.with_suffix(".out")
        self.stderr_path = stem.with_suffix(".err")
        self._report = report
        with self.stdout_path.open("wb") as out, self.stderr_path.open("wb") as err:
            super().__init__(arguments, stdin=subprocess.DEVNULL, stdout=out, stderr=err, **options)

    def output(self):
        """What it has printed so far."""
        return "".join(self._streams())

    def finish(self, seconds=PATIENCE):
        if self.poll() is None:
            # `wait` with a timeout polls, which adds up over a thousand short runs.
            with os.fdopen(os.pidfd_open(self.pid)) as ended:
                assert select.select([ended], [], [], seconds)[0], f"still running: {self.output()}"
        status = self.wait()
        reported = self._report and self._report.exists() and self._report.read_text()
        return Result(status, *self._streams(), json.loads(reported) if reported else None)

    def _streams(self):
        return [path.read_text(errors="replace") for path in (self.stdout_path, self.stderr_path)]


class Sluice:
    """Runs the program in `folder`, with a state store of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.state = folder / "state"
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("SLUICE_")}
        self.environment = inherited | {"SLUICE_STATE": str(self.state)}
        self._numbers = itertools.count(1)
        self._processes = []

    def job_file(self, job):
        """Saves a job given as a dict, text or bytes. A path is returned as it is."""
        if isinstance(job, Path):
            return job
        text = json.dumps(job, indent=1, ensure_ascii=False) if isinstance(job, dict) else job
        path = self.folder / f"job{next(self._numbers)}.json"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    def start(self, *arguments, env=None, report=False, **options):
        """Starts `sluice ARGUMENTS`. With `report`, its result holds the parsed `--report`."""
        stem = self.folder / f"call{next(self._numbers)}"
        report_path = stem.with_suffix(".report") if report else None
        command = [PROGRAM, *map(str, arguments), *(["--report", report_path] if report else [])]
        environment = self.environment | (env or {})
        self._processes.append(
            Process(command, stem, report_path, env=environment, cwd=self.folder, **options)
        )
        return self._processes[-1]

    def call(self, *arguments, **options):
        return self.start(*arguments, **options).finish()

    def start_job(self, job, *arguments, **options):
        return self.start("run", self.job_file(job), *arguments, report=True, **options)

    def run(self, job, *arguments, **options):
        return self.start_job(job, *arguments, **options).finish()

    def start_resume(self, *arguments, **options):
        return self.start("resume", "--last", *arguments, report=True, **options)

    def resume(self, *arguments, **options):
        return self.start_resume(*arguments, **options).finish()

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()


def spell(value):
    if isinstance(value, bytes):
        return "0x" + value.hex().upper()
    return "NULL" if value is None else str(value)


class Tables:
    """What scratch databases of every kind offer, given `url`, `login` and `plugin`."""

    def reader(self, table, **parameter):
        connection = {"jdbcUrl": [self.url], "table": [table]}
        return self._side("reader", connection, {"column": ["*"]} | parameter)

    def query_reader(self, *queries, **parameter):
        return self._side("reader", {"jdbcUrl": [self.url], "querySql": list(queries)}, parameter)

    def writer(self, table, **parameter):
        connection = {"jdbcUrl": self.url, "table": [table]}
        return self._side("writer", connection, {"column": ["*"]} | parameter)

    def value(self, query):
        [(value,)] = self.rows(query)
        return value

    def lines(self, query):
        """Each row as its values' text, joined with `|`. Bytes are in hex, after `0x`."""
        return ["|".join(map(spell, row)) for row in self._exact_rows(query)]

    def dump(self, table):
        """Every row exactly, in an order that depends on no collation."""
        return sorted(
            self._exact_rows(f"SELECT {self._exact_columns(table)} FROM {table}"), key=repr
        )

    def _exact_rows(self, query):
        return self.rows(query)

    def _exact_columns(self, table):
        return "*"

    def _side(self, role, connection, parameter):
        return {
            "name": self.plugin + role,
            "parameter": self.login | {"connection": [connection]} | parameter,
        }


class Database(Tables):
    """A new database on a MySQL or MariaDB server, reached without any of Sluice's code."""

    plugin = "mysql"

    def __init__(self, server):
        self.server = server
        self.name = f"db_{uuid.uuid4().hex[:12]}"
        self.url = server.jdbc_url(self.name)
        self.login = {"username": USER, "password": PASSWORD}
        self._connect()

    def _connect(self):
        self._connection = self.server.connect(client_flag=CLIENT.MULTI_STATEMENTS)
        self.execute(
            f"CREATE DATABASE IF NOT EXISTS {self.name} CHARACTER SET utf8mb4; USE {self.name}"
        )

    def crash_server(self):
        """Kills the server, and returns once it has recovered."""
        self._connection.close()
        self.server.restart(signal.SIGKILL)
        self._connect()

    def tables(self):
        return sorted(name for (name,) in self.rows("SHOW TABLES"))

    def execute(self, script):
        """Runs statements separated by semicolons."""
        with self._connection.cursor() as cursor:
            cursor.execute(script)
            while cursor.nextset():
                pass

    def rows(self, query):
        with self._connection.cursor() as cursor:
            cursor.execute(query)
            return list(cursor.fetchall())

    def counter(self, name):
        """A status counter of the whole server."""
        [(_, value)] = self.rows(f"SHOW GLOBAL STATUS LIKE '{name}'")
        return int(value)

    @contextlib.contextmanager
    def server_setting(self, name, value):
        old = self.value(f"SELECT @@global.{name}")
        self.execute(f"SET GLOBAL {name} = {value!r}")
        try:
            yield
        finally:
            self.execute(f"SET GLOBAL {name} = {old!r}")

    def _exact_rows(self, query):
        # With no decoders, values stay as the server prints them.
        with self.server.connect(self.name, conv=encoders) as raw, raw.cursor() as cursor:
            cursor.execute("SET time_zone = '+00:00'")
            cursor.execute(query)
            return list(cursor.fetchall())

    def _exact_columns(self, table):
        # A FLOAT prints with six digits unless it is widened.
        return ", ".join(
            f"CAST(`{name}` AS DOUBLE)" if kind.startswith("float") else f"`{name}`"
            for name, kind, *_ in self.rows(f"SHOW COLUMNS FROM {table}")
        )

    def close(self):
        self.execute(f"SET lock_wait_timeout = {PATIENCE}; DROP DATABASE {self.name}")
        self._connection.close()


class SqliteFile(Tables):
    plugin = "sqlite"

    def __init__(self, path):
        self.path = path
        self.url = f"jdbc:sqlite:{path}"
        self.login = {}

    def execute(self, script):
        with contextlib.closing(sqlite3.connect(self.path)) as connection:
            connection.executescript(script)

    def rows(self, query):
        with contextlib.closing(sqlite3.connect(self.path)) as connection:
            return connection.execute(query).fetchall()

    def tables(self):
        return sorted(self.lines("SELECT name FROM sqlite_master WHERE type = 'table'"))
