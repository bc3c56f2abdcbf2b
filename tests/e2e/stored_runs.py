"""Runs as the command line shows them."""

import json
import re

from support import wait_for


def runs(sluice, *arguments, **options):
    listing = sluice.call("runs", "--json", *arguments, **options).expect(0).stdout
    return [json.loads(line) for line in listing.splitlines()]


def status(sluice, run):
    return json.loads(sluice.call("status", run, "--json").expect(0).stdout)


def dirty_rows(sluice, run):
    listing = sluice.call("dirty", run, "--format", "jsonl").expect(0).stdout
    return [json.loads(line) for line in listing.splitlines()]


def run_id(process):
    started = r"Run (\S+) (started|resumed)"
    return wait_for(lambda: re.search(started, process.output()), "the run's id")[1]


def await_progress(sluice, run, beyond=0):
    wait_for(lambda: status(sluice, run)["read"] > beyond, f"more than {beyond} rows")


def kill_midway(sluice, process):
    """Kills a run once it has committed rows, and returns its record."""
    run = run_id(process)
    await_progress(sluice, run)
    process.kill()
    assert process.finish().report is None
    return status(sluice, run)
