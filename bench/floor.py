"""The floor: the server's own bulk paths, driven by a client that does nothing else."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pymysql
from pymysql.constants import ER

from bench.database import NAME, Database
from bench.jobs import CHANNELS
from bench.measure import Contender, Cost
from bench.scenarios import Scenario

TRANSACTION_ROWS = 20_000
STATEMENT_ROWS = 200

Transaction = Sequence[bytes]


def key_ranges(database: Database, scenario: Scenario, rows: int) -> list[str]:
    """A condition for each transaction, over the rows that the target accepts."""
    key = scenario.shape.key
    step = min(TRANSACTION_ROWS, math.ceil(rows / CHANNELS))
    bounds = database.query(
        f"SELECT MIN({key}), MAX({key}) FROM (SELECT {key},"
        f" (ROW_NUMBER() OVER (ORDER BY {key}) - 1) DIV {step} AS part FROM src) numbered"
        " GROUP BY part ORDER BY part"
    )
    return [f"{key} BETWEEN {low!r} AND {high!r} AND {scenario.writable}" for low, high in bounds]


def insert_select(scenario: Scenario, where: str) -> Transaction:
    verb = "REPLACE" if scenario.write_mode == "replace" else "INSERT"
    sql = f"{verb} INTO dst SELECT * FROM src WHERE {where}"
    if scenario.write_mode == "update":
        updates = ", ".join(f"{name} = src.{name}" for name in scenario.shape.names)
        sql += f" ON DUPLICATE KEY UPDATE {updates}"
    return [sql.encode()]


def load_data(database: Database, scenario: Scenario, where: str, file: Path) -> Transaction:
    database.query(f"SELECT * FROM src WHERE {where} INTO OUTFILE '{file}' CHARACTER SET binary")
    verb = "REPLACE" if scenario.write_mode == "replace" else ""
    return [f"LOAD DATA INFILE '{file}' {verb} INTO TABLE dst CHARACTER SET binary".encode()]


def insert_values(database: Database, scenario: Scenario, where: str) -> Transaction:
    literals = ", ".join(
        column.name if column.is_number else f"QUOTE({column.name})"
        for column in scenario.shape.columns
    )
    rows = database.query(f"SELECT BINARY CONCAT_WS(',', {literals}) FROM src WHERE {where}")
    return [
        b"INSERT INTO dst VALUES (%b)"
        % b"),(".join(row for (row,) in rows[at : at + STATEMENT_ROWS])
        for at in range(0, len(rows), STATEMENT_ROWS)
    ]


def send(database: Database, transactions: Sequence[Transaction]) -> None:
    with database.server.connect(NAME) as connection:
        # At this level INSERT ... SELECT takes no locks on its source.
        connection.query("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
        connection.autocommit(False)
        for transaction in transactions:
            while True:
                try:
                    for statement in transaction:
                        connection.query(statement)
                    connection.commit()
                    break
                except pymysql.OperationalError as error:
                    if error.args[0] != ER.LOCK_DEADLOCK:
                        raise


def time_transactions(database: Database, transactions: Sequence[Transaction]) -> Cost:
    share = math.ceil(len(transactions) / CHANNELS)
    shares = [transactions[at : at + share] for at in range(0, len(transactions), share)]
    wall, cpu = time.perf_counter(), time.process_time()
    with ThreadPoolExecutor(CHANNELS) as pool:
        list(pool.map(partial(send, database), shares))
    return Cost(time.perf_counter() - wall, time.process_time() - cpu)


def floors(database: Database, scenario: Scenario, rows: int, folder: Path) -> list[Contender]:
    """Prepares every file and statement now, so that none of that is timed."""
    ranges = key_ranges(database, scenario, rows)
    paths = {}
    if scenario.local_infile:
        paths["INSERT ... SELECT"] = [insert_select(scenario, where) for where in ranges]
        if scenario.write_mode != "update":
            paths["LOAD DATA"] = [
                load_data(database, scenario, where, folder / f"{index}.tsv")
                for index, where in enumerate(ranges)
            ]
    else:
        paths["INSERT statements"] = [insert_values(database, scenario, where) for where in ranges]
    return [
        Contender("Floor", variant, partial(time_transactions, database, transactions))
        for variant, transactions in paths.items()
    ]
