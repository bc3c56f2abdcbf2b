"""The benchmark's database: it fills the source, resets the target and proves a copy right."""

from typing import Any

from servers import MySql

from bench.scenarios import Scenario
from bench.tables import Shape

NAME = "bench"
FILL_ROWS = 100_000


def new_server() -> MySql:
    # The floor has the server write and read files in the scratch folder.
    return MySql(options=["--innodb-buffer-pool-size=4G", "--secure-file-priv="])


class Database:
    def __init__(self, server: MySql) -> None:
        self.server = server
        self._source: tuple[Shape, int] | None = None
        self._connection = server.connect()
        self.query(f"CREATE DATABASE {NAME} CHARACTER SET utf8mb4")
        self.query(f"USE {NAME}")
        # Set-up stays out of the binary log; the timed copies do not.
        self.query(
            f"SET sql_log_bin = 0, cte_max_recursion_depth = {FILL_ROWS},"
            " group_concat_max_len = 1 << 30"
        )

    def query(self, sql: str, *values: object) -> list[tuple[Any, ...]]:
        with self._connection.cursor() as cursor:
            cursor.execute(sql, values or None)
            return list(cursor.fetchall())

    def fill_source(self, shape: Shape, rows: int) -> None:
        if self._source == (shape, rows):
            return
        self.query("DROP TABLE IF EXISTS src")
        self.query(f"CREATE TABLE src {shape.definition}")
        values = ", ".join(column.value for column in shape.columns)
        for done in range(0, rows, FILL_ROWS):
            self.query(
                f"INSERT INTO src WITH RECURSIVE numbers (n) AS (SELECT {done + 1} UNION ALL"
                f" SELECT n + 1 FROM numbers WHERE n < {min(done + FILL_ROWS, rows)})"
                f" SELECT {values} FROM numbers"
            )
        self.query("ANALYZE TABLE src")
        self._source = shape, rows

    def reset_target(self, scenario: Scenario) -> None:
        self.query("DROP TABLE IF EXISTS dst")
        self.query("CREATE TABLE dst LIKE src")
        for statement in scenario.target_sql:
            self.query(statement)
        self.query(f"SET GLOBAL local_infile = {scenario.local_infile}")
        self.query("RESET BINARY LOGS AND GTIDS")

    def checksum(self, table: str, shape: Shape, where: str = "TRUE") -> tuple[Any, ...]:
        """The row count and a sum of row hashes, worked out by the server."""
        row = ", ".join(f"IFNULL(BINARY {name}, 'NULL')" for name in shape.names)
        [result] = self.query(
            f"SELECT COUNT(*), SUM(CRC32(CONCAT_WS('|', {row}))) FROM {table} WHERE {where}"
        )
        return result
