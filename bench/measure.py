"""What one copy costs."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


class CopyFailed(Exception):
    pass


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float  # The copier's own seconds, without the server's.
    peak_mb: float | None = None


@dataclass(frozen=True)
class Contender:
    """One way to make a copy. The fastest variant stands for its name."""

    name: str
    variant: str
    copy: Callable[[], Cost]


def median(costs: Sequence[Cost]) -> Cost:
    peaks = [cost.peak_mb for cost in costs if cost.peak_mb is not None]
    return Cost(
        statistics.median(cost.wall for cost in costs),
        statistics.median(cost.cpu for cost in costs),
        statistics.median(peaks) if peaks else None,
    )


def time_process(
    command: Sequence[str | Path], environment: Mapping[str, str] = {}, status: int = 0
) -> Cost:
    """Covers the whole process and its children. It must exit with `status`."""
    with tempfile.NamedTemporaryFile("r") as peak, tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        # A direct child would inherit this process's peak memory; one of GNU time's does not.
        process = subprocess.Popen(
            ["time", "--quiet", "--format=%M", f"--output={peak.name}", *command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env={**os.environ, **environment},
        )
        _, ending, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(ending)
        wall = time.perf_counter() - started
        if process.returncode != status:
            output.seek(0)
            raise CopyFailed(output.read()[-3000:].decode(errors="replace"))
        return Cost(wall, usage.ru_utime + usage.ru_stime, int(peak.read()) / 1024)
