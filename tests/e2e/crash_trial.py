"""One run of the crash test: struck by faults, resumed as a person would, and judged."""

import collections
import json
import signal

from crash_scenario import checksum
from interruptions import COMMIT, dirty_ids, last_run, leftovers

ROWS_OF_TARGET = "SELECT id, word, amount FROM dst"


class Trial:
    """`source` and `target` reach the tables directly. The job goes through `proxy`."""

    def __init__(self, scenario, random, sluice, proxy, source, target, run_seconds):
        self.scenario = scenario
        self.random = random
        self.sluice = sluice
        self.proxy = proxy
        self.source = source
        self.target = target
        self.run_seconds = run_seconds
        self.process = None
        self.struck = []
        self.answers = 0
        self._started = False
        self._answer = []
        self._result = None
        scenario.create_target(target)
        self._job = scenario.job(proxy.database, proxy.database if target is source else target)

    def running(self):
        """The live process, or else a new one that goes on with the run."""
        if self.process is None:
            answer, self._answer = self._answer, []
            # Python ignores SIGXFSZ, and so then does the program: a write past its limit fails.
            options = {"restore_signals": False}
            self.process = (
                self.sluice.start_resume(*answer, **options)
                if self._started
                else self.sluice.start_job(self._job, **options)
            )
            self._started = True
        return self.process

    def hold(self, cue, nth, answered):
        """The trap that holds the process at `cue`, or None if it ended first."""
        trap = self.proxy.trap(cue, nth=nth, answered=answered)
        caught = trap.catches(self.running())
        self.proxy.disarm()
        return trap if caught else None

    def hold_a_commit(self, answered):
        return self.hold(COMMIT, self.random.randint(1, 6), answered)

    def play(self, faults):
        """Returns `finished` or `refused`."""
        faults = collections.deque(faults)
        while self._result is None:
            if not faults:
                self.running().finish()
            elif faults[0].strike(self):
                self.struck.append(faults.popleft().name)
            self._note_ending()
        return self._check_finished() if self._result["status"] == "succeeded" else self._refused()

    def _note_ending(self):
        if self.process is None or self.process.poll() is None:
            return
        process, self.process = self.process, None
        if process.returncode == -signal.SIGKILL:
            return
        result = process.finish()
        error = result.report.get("error", "")
        if "no run is left to resume" in error or "has already succeeded" in error:
            assert result.status == 2
            self._note_nothing_to_resume()
        elif "--skip-step" in error:
            result.expect(1)
            assert self.scenario.steps, result.output
            self._answer_about("postSql" if "postSql" in error else "preSql")
        else:
            result.expect(1 if "cannot resume" in error and self.scenario.may_refuse else 0)
            self._result = result.report

    def _note_nothing_to_resume(self):
        """The kill came before the run was recorded, or after its outcome was."""
        if run := last_run(self.sluice):
            assert run["status"] == "succeeded", run
            self._result = json.loads(self.sluice.call("status", run["run"], "--json").stdout)
        else:
            self._started = False

    def _answer_about(self, step):
        self.answers += 1
        assert self.answers <= len(self.struck), "asked about a statement that nothing interrupted"
        self._answer = ["--skip-step" if step in self._steps() else "--repeat-step"]

    def _steps(self):
        return sorted(self.target.lines("SELECT step FROM steps"))

    def _check_finished(self):
        scenario, report = self.scenario, self._result
        rows, dirty, skipped = scenario.outcome()
        found = self.target.rows(ROWS_OF_TARGET)
        assert checksum(found) == checksum(rows), difference(found, rows)
        settled = sum(report[name] for name in ("written", "skipped", "filtered", "dirty"))
        assert report["read"] == settled == len(scenario.source_rows)
        assert (report["dirty"], report["filtered"]) == (len(dirty), 0)
        # A restart skips what the run itself wrote earlier.
        if scenario.exact or scenario.start != "append" or scenario.mode != "insert ignore":
            assert report["skipped"] == skipped
        assert dirty_ids(self.sluice, report["run"]) == dirty
        assert self._steps() == (["postSql", "preSql"] if scenario.steps else [])
        assert leftovers(self.target) == []
        return "finished"

    def _refused(self):
        found = self.target.rows(ROWS_OF_TARGET)
        assert not collections.Counter(found) - collections.Counter(self.scenario.outcome()[0])
        assert len(found) - len(self.scenario.old_rows) == self._result["written"]
        assert self._result["read"] > 0
        assert self._steps() == (["preSql"] if self.scenario.steps else [])
        self.sluice.call("forget", self._result["run"]).expect()
        assert leftovers(self.target) == []
        return "refused"


def difference(found, expected):
    found, expected = collections.Counter(found), collections.Counter(expected)
    return f"extra: {list(found - expected)[:5]}, missing: {list(expected - found)[:5]}"
