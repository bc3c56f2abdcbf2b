"""Who may resume a run, with what, and for how long."""

import contextlib
import json
import resource
import signal
import sqlite3

import pytest
from jobs import Gate, append_job, copy_job, endless_job, stream_job
from stored_runs import await_progress, dirty_rows, kill_midway, run_id, runs, status
from support import make_job, wait_for

ROWS = 1000
PACED = {"channel": 1, "record": ROWS}


def paced_append(database, rows=ROWS):
    job = append_job(database, rows)
    job["job"]["setting"]["speed"] = PACED
    return job


def logged_rows(database):
    return database.value("SELECT COUNT(*) FROM log")


def test_a_run_resumes_with_its_variables_folder_and_zone(sluice, sqlite, database, tmp_path):
    sqlite.url = f"jdbc:sqlite:{sqlite.path.name}"
    sqlite.execute(
        f"""CREATE TABLE src (id INTEGER PRIMARY KEY, epoch INTEGER);
        WITH ids (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids LIMIT {2 * ROWS})
        INSERT INTO src SELECT id, 0 FROM ids"""
    )
    database.execute("CREATE TABLE log (id INT, at DATETIME)")
    reader = sqlite.reader("src", where="id <= ${rows}")
    job = sluice.job_file(make_job(reader, database.writer("log"), speed=PACED))
    (tmp_path / "site.json").write_text('{"timeZone": "America/New_York"}')
    process = sluice.start_job(job, "-p", f"rows={ROWS}", "--config", "site.json")
    killed = kill_midway(sluice, process)

    job.unlink()
    sluice.folder = tmp_path / "elsewhere"
    sluice.folder.mkdir()
    result = sluice.call("resume", "--last", report=True)
    result.expect(0, run=killed["run"], written=ROWS, resumes=1)
    assert "new snapshot" in result.stderr
    assert result.report["seconds"] > killed["seconds"] > 0
    written = database.lines("SELECT at, COUNT(*) FROM log GROUP BY at")
    assert written == [f"1969-12-31 19:00:00|{ROWS}"]
    assert "already succeeded" in sluice.call("resume", "--last").expect(2).stderr


def test_one_of_several_resumers_gets_the_run(sluice):
    first = sluice.start_job(endless_job())
    assert "still running" in sluice.call("resume", run_id(first)).expect(2).stderr
    killed = kill_midway(sluice, first)
    rivals = [sluice.start("resume", killed["run"]) for _ in range(4)]
    wait_for(lambda: sum(rival.poll() == 2 for rival in rivals) == 3, "three to be refused")
    await_progress(sluice, killed["run"])
    sluice.call("cancel", killed["run"]).expect(0)
    assert sorted(rival.finish().status for rival in rivals) == [1, 2, 2, 2]


def test_a_cancelled_run_says_how_to_go_on(sluice, sqlite):
    process = sluice.start_job(paced_append(sqlite))
    run = run_id(process)
    await_progress(sluice, run)
    process.send_signal(signal.SIGINT)
    assert f"sluice resume {run}" in process.finish().expect(1).stderr
    sluice.call("resume", run, report=True).expect(0, written=ROWS)
    assert logged_rows(sqlite) == ROWS


def test_a_run_that_changed_nothing_simply_starts(sluice, sqlite):
    job = append_job(sqlite, 3)
    sqlite.execute("ALTER TABLE log ADD third INT")
    run = sluice.run(job).expect(2).report["run"]
    sqlite.execute("ALTER TABLE log DROP third")
    assert "resumes" not in sluice.call("resume", run, report=True).expect(0, written=3).report


def test_a_resume_that_fails_early_keeps_the_counts(sluice, sqlite):
    killed = kill_midway(sluice, sluice.start_job(paced_append(sqlite)))
    sqlite.execute("ALTER TABLE log RENAME TO away")
    failed = sluice.call("resume", "--last", report=True).expect(1).report
    assert status(sluice, killed["run"])["written"] == failed["written"] >= killed["written"]
    sqlite.execute("ALTER TABLE away RENAME TO log")
    sluice.call("resume", "--last", report=True).expect(0, written=ROWS)
    assert logged_rows(sqlite) == ROWS


def test_only_a_newer_run_that_changed_something_ends_the_right_to_resume(sluice, sqlite):
    job = paced_append(sqlite)
    older = kill_midway(sluice, sluice.start_job(job))
    newer = kill_midway(sluice, sluice.start_job(job))
    result = sluice.call("resume", older["run"], report=True).expect(1, written=older["written"])
    assert f"newer run of the same job, {newer['run']}" in result.report["error"]

    sluice.run(stream_job()).expect(0)
    sqlite.execute("ALTER TABLE log ADD third INT")
    sluice.run(job).expect(2)
    sqlite.execute("ALTER TABLE log DROP third")
    sluice.call("resume", newer["run"], report=True).expect(0, written=ROWS)


@pytest.mark.parametrize(("choice", "marks"), [("--repeat-step", 1), ("--skip-step", 0)])
def test_a_person_decides_about_a_statement_that_was_cut_off(sluice, database, choice, marks):
    gate = Gate(database)
    database.execute("CREATE TABLE marks (n INT)")
    statement = f"INSERT INTO marks SELECT GET_LOCK('{database.name}', 600)"
    process = sluice.start_job(append_job(database, 3, postSql=[statement]))
    gate.await_jobs(1)
    process.terminate()
    process.finish().expect(1)
    gate.await_jobs(0)
    gate.open()
    database.execute("DELETE FROM marks")
    assert choice in sluice.call("resume", "--last", report=True).expect(1, written=3).stderr
    sluice.call("resume", "--last", choice, report=True).expect(0, written=3)
    assert (logged_rows(database), database.value("SELECT COUNT(*) FROM marks")) == (3, marks)


def test_a_run_resumes_once_its_store_has_room(sluice, database):
    limits = {"errorLimit": {"record": ROWS}, "speed": PACED}
    process = sluice.start_job(copy_job(database, "t", clean=100, dirty=ROWS, **limits))
    await_progress(sluice, run_id(process))
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (4096 * 4, 4096 * 4))
    error = process.finish().expect(1).report["error"]
    assert "state store" in error
    assert "disk has room" in error
    report = sluice.call("resume", "--last", report=True).expect(0, written=100, dirty=ROWS).report
    kept = sorted(int(row["values"][0]) for row in dirty_rows(sluice, report["run"]))
    assert kept == list(range(1, ROWS + 1))


def test_forget_removes_the_progress_rows_and_the_right_to_resume(sluice, database):
    process = sluice.start_job(paced_append(database, 100 * ROWS))
    assert "cancel it first" in sluice.call("forget", run_id(process)).expect(2).stderr
    run = kill_midway(sluice, process)["run"]
    assert database.value("SELECT COUNT(*) FROM _sluice_progress") > 0
    for _ in range(2):
        sluice.call("forget", run).expect(0)
    assert database.value("SELECT COUNT(*) FROM _sluice_progress") == 0
    assert logged_rows(database) > 0
    assert "right to resume" in sluice.call("resume", run).expect(2).stderr


def test_run_removes_what_has_outlived_the_retention(sluice, tmp_path):
    def run_after(days, *arguments):
        with contextlib.closing(sqlite3.connect(sluice.state / "state.db")) as store, store:
            store.execute("UPDATE runs SET ended = ended - ?", [days * 86_400_000])
        sluice.run(stream_job(), *arguments).expect(0)
        return len(runs(sluice))

    (tmp_path / "site.json").write_text(json.dumps({"retentionDays": 0.5}))
    sluice.run(stream_job()).expect(0)
    assert run_after(29) == 2
    assert run_after(2) == 2
    assert run_after(1, "--config", "site.json") == 1
