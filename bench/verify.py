"""Times `sluice verify` on a copy that Sluice has just made."""

from collections.abc import Callable, Mapping
from pathlib import Path

from bench.database import Database
from bench.measure import Cost, time_process

DIFFERS = 3


def time_verify(
    database: Database,
    copy: Callable[[], Cost],
    command: list[str | Path],
    environment: Mapping[str, str],
    changed: str,
) -> Cost:
    """The target's rows that meet `changed` differ meanwhile."""
    copy()
    # Doing it twice undoes it, so the copy can still be checked.
    flip = f"UPDATE dst SET quantity = -1 - quantity WHERE {changed}"
    database.query(flip)
    try:
        return time_process(command, environment, 0 if changed == "FALSE" else DIFFERS)
    finally:
        database.query(flip)
