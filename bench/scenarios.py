"""What the benchmark times. Each copies the table `src` to the table `dst`."""

from collections.abc import Callable
from dataclasses import dataclass

from bench.tables import LARGE_VALUES, ODD_ROWS, ORDERS, SKEWED, STRING_KEYS, WIDE, Shape


@dataclass(frozen=True)
class Scenario:
    shape: Shape = ORDERS
    rows: Callable[[int], int] = lambda rows: rows  # Given `--rows`.
    local_infile: bool = True
    split: bool = True
    through_kafka: bool = False
    write_mode: str = "insert"
    target_sql: tuple[str, ...] = ()  # Run on the new, empty target before each copy.
    writable: str = "TRUE"  # The source rows that the target accepts.
    expected: str = "TRUE"  # The source rows that it holds afterwards.
    verify_changed: str = ""  # If given, verifying is timed, with these rows of the copy changed.

    @property
    def has_dirty_rows(self) -> bool:
        return self.writable != "TRUE"


CLEAN = f"NOT ({ODD_ROWS})"
STALE_COPY = ("INSERT INTO dst SELECT * FROM src", "UPDATE dst SET quantity = -1")

SCENARIOS = {
    "main": Scenario(),
    "no-infile": Scenario(local_infile=False),
    "no-split": Scenario(split=False),
    "kafka": Scenario(through_kafka=True),
    "dirty-long": Scenario(
        target_sql=("ALTER TABLE dst MODIFY token VARCHAR(32) NOT NULL",),
        writable=CLEAN,
        expected=CLEAN,
    ),
    "dirty-duplicate": Scenario(
        target_sql=(f"INSERT INTO dst SELECT * FROM src WHERE {ODD_ROWS}",), writable=CLEAN
    ),
    "dirty-check": Scenario(
        target_sql=("ALTER TABLE dst ADD CHECK (quantity > 0)",), writable=CLEAN, expected=CLEAN
    ),
    "replace": Scenario(write_mode="replace", target_sql=STALE_COPY),
    "update": Scenario(write_mode="update", target_sql=STALE_COPY),
    "indexes": Scenario(
        target_sql=("ALTER TABLE dst ADD KEY (customer), ADD KEY (placed), ADD UNIQUE (token)",)
    ),
    "small": Scenario(rows=lambda _: 100),
    "small-kafka": Scenario(rows=lambda _: 100, through_kafka=True),
    "wide": Scenario(WIDE, rows=lambda rows: rows // 20),
    "large-values": Scenario(LARGE_VALUES, rows=lambda rows: rows // 1000),
    "string-keys": Scenario(STRING_KEYS),
    "skew": Scenario(SKEWED),
    "verify": Scenario(verify_changed="FALSE"),
    "verify-few": Scenario(verify_changed="id % 20000 = 1"),
    "verify-all": Scenario(verify_changed="TRUE"),
    "ten-times": Scenario(rows=lambda rows: rows * 10),
}
