"""DataX and DuckDB, where this machine has them."""

import functools
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

from servers import HOST, PASSWORD, USER, MySql

from bench.database import NAME
from bench.jobs import CHANNELS, write_job
from bench.measure import Contender, time_process
from bench.scenarios import Scenario

# A process of its own, which imports nothing but DuckDB.
DUCKDB_RUNNER = (
    "import duckdb, sys;"
    "duckdb.connect(config={'autoinstall_known_extensions': False})"
    ".execute('LOAD mysql;' + sys.argv[1])"
)


def datax(server: MySql, scenario: Scenario, folder: Path) -> list[Contender]:
    if not (home := os.environ.get("DATAX_HOME")):
        return []
    environment = {}
    if java := os.environ.get("JAVA_HOME"):
        # Its launcher runs whichever `java` is on the path.
        environment["PATH"] = f"{java}/bin:{os.environ['PATH']}"
    launcher = [sys.executable, f"{home}/bin/datax.py"]
    return [
        Contender(
            "DataX",
            f"{channels} channels",
            partial(
                time_process,
                [*launcher, write_job(folder, server, scenario, channels)],
                environment,
            ),
        )
        for channels in (2, CHANNELS)
    ]


def duckdb_command(sql: str) -> list[str]:
    return [sys.executable, "-c", DUCKDB_RUNNER, sql]


@functools.cache
def has_duckdb() -> bool:
    return subprocess.run(duckdb_command(""), capture_output=True, check=False).returncode == 0


def duckdb(server: MySql, scenario: Scenario) -> list[Contender]:
    """It has neither write modes nor dirty rows, so it makes only the plain copies."""
    if scenario.write_mode != "insert" or scenario.has_dirty_rows or not has_duckdb():
        return []
    login = f"host={HOST} port={server.port} user={USER} password={PASSWORD} database={NAME}"
    sql = f"ATTACH '{login}' AS m (TYPE mysql); INSERT INTO m.dst SELECT * FROM m.src"
    return [Contender("DuckDB", "", partial(time_process, duckdb_command(sql)))]
