"""The faults of the crash test. Each strikes a trial's process, and says whether it did."""

import resource
import signal
import subprocess
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import interruptions as cues
from proxy import any_packet, statement

# SQLite cannot write a page below this, yet a report and a short log still fit.
FULL_DISK_BYTES = 4096


@dataclass(frozen=True)
class Fault:
    name: str
    stage: int  # A trial meets its faults in this order, so that a run still has each one ahead.
    strike: Callable
    suits: Callable


def any_job(scenario):
    return True


def on_server(scenario):
    return scenario.target != "sqlite"


def with_steps(scenario):
    return on_server(scenario) and scenario.steps


def truncating(scenario):
    return on_server(scenario) and scenario.start == "truncate"


def staged(scenario):
    return on_server(scenario) and scenario.start == "staged"


def killed(process):
    process.kill()
    return process.wait() == -signal.SIGKILL


def kill_at(cue, answered, most, trial):
    if not (trap := trial.hold(cue, trial.random.randint(1, most), answered)):
        return False
    struck = killed(trial.process)
    trap.cut()
    return struck


def kill_at_random_packet(trial):
    return kill_at(any_packet, trial.random.random() < 0.5, 150, trial)


def kill_at_random_moment(trial):
    process = trial.running()
    try:
        process.wait(trial.random.uniform(0, trial.run_seconds))
    except subprocess.TimeoutExpired:
        return killed(process)
    return False


def cut_commit(answered, trial):
    if trap := trial.hold_a_commit(answered):
        trap.cut()
    return bool(trap)


def delay_commit(kills, trial):
    if not (trap := trial.hold_a_commit(answered=False)):
        return False
    trap.cut_client()
    # From before the next session begins until after it has.
    threading.Timer(trial.random.uniform(0, 0.1 if kills else 0.5), trap.release).start()
    return not kills or killed(trial.process)


def crash_server(trial):
    if trap := trial.hold_a_commit(answered=trial.random.random() < 0.5):
        trial.source.crash_server()
        trap.cut()
    return bool(trap)


def fill_disk(trial):
    """No file of the process may grow, which needs no privilege, unlike a small file system."""
    if not (trap := trial.hold(cues.WRITE, trial.random.randint(1, 4), answered=False)):
        return False
    resource.prlimit(trial.process.pid, resource.RLIMIT_FSIZE, (FULL_DISK_BYTES,) * 2)
    trap.release()
    error = trial.process.finish().expect(1).report["error"]
    assert "disk" in error
    trial.process = None
    return True


# Each step's stage, its cue, how many times it can come, and the jobs that have it.
STEPS = {
    "claiming the target": (0, cues.ANY_PROGRESS, 5, on_server),
    "preSql": (1, statement("VALUES .'preSql"), 1, with_steps),
    "truncate": (1, statement("^TRUNCATE"), 1, truncating),
    "creating the staging table": (1, cues.CREATE_STAGING, 1, staged),
    "reading": (2, cues.READ, 1, any_job),
    "writing": (2, cues.WRITE, 6, on_server),
    "the progress row": (2, cues.RECORD_BATCH, 6, on_server),
    "commit": (2, cues.COMMIT, 6, on_server),
    "the swap": (4, cues.SWAP, 1, staged),
    "dropping the old table": (5, cues.DROP_OLD, 1, staged),
    "postSql": (6, statement("VALUES .'postSql"), 1, with_steps),
    "clearing progress": (7, cues.CLEAR_PROGRESS, 1, on_server),
}
RANDOM_KILLS = [
    Fault("kill at a random packet", 3, kill_at_random_packet, any_job),
    Fault("kill at a random moment", 3, kill_at_random_moment, any_job),
]
SERVER_CRASH = Fault("server crash", 2, crash_server, on_server)
FAULTS = [
    *(
        Fault(f"kill {when} {name}", stage, partial(kill_at, cue, when == "after", most), suits)
        for name, (stage, cue, most, suits) in STEPS.items()
        for when in ("before", "after")
    ),
    Fault("kill with a late commit", 2, partial(delay_commit, True), on_server),
    Fault("cut before commit", 2, partial(cut_commit, False), on_server),
    Fault("cut after commit", 2, partial(cut_commit, True), on_server),
    Fault("cut with a late commit", 2, partial(delay_commit, False), on_server),
    Fault("full disk", 2, fill_disk, on_server),
]
