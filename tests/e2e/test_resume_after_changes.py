"""Runs whose source or target someone has changed since they were interrupted."""

import pytest
from interruptions import (
    COMMIT,
    ROWS,
    SWAP,
    assert_copied,
    copy_job,
    count,
    create_tables,
    kill,
    kill_job_at,
    last_run,
    resume_line,
)
from support import wait_for


def interrupt(sluice, proxy, job):
    kill_job_at(sluice, proxy, job, COMMIT, nth=3, answered=True)
    return last_run(sluice)["run"]


def test_another_job_that_emptied_the_target_ends_the_right_to_resume(sluice, proxy):
    database = proxy.database
    create_tables(database)
    run = interrupt(sluice, proxy, copy_job(database, preSql=["TRUNCATE dst"]))
    sluice.run(copy_job(database, preSql=["TRUNCATE dst"], batchSize=500)).expect(written=ROWS)
    assert "newer run" in sluice.call("resume", run).expect(1).output
    assert database.dump("dst") == database.dump("src")


def test_emptied_target_starts_again_if_that_is_harmless(sluice, proxy):
    database = proxy.database
    create_tables(database)
    run = interrupt(sluice, proxy, copy_job(database, preSql=["TRUNCATE dst"]))
    database.execute("TRUNCATE dst")
    sluice.call("resume", run, report=True).expect(written=ROWS)
    assert_copied(database)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("TRUNCATE dst", "emptied"),
        ("ALTER TABLE src MODIFY v VARCHAR(20) FIRST", "columns"),
        ("ALTER TABLE src MODIFY id VARCHAR(9) COLLATE utf8mb4_general_ci", "key"),
    ],
)
def test_change_that_would_lose_or_mix_rows_is_refused(sluice, proxy, change, cause):
    database = proxy.database
    create_tables(database)
    database.execute("ALTER TABLE src MODIFY id VARCHAR(9) COLLATE utf8mb4_bin")
    run = interrupt(sluice, proxy, copy_job(database))
    database.execute(change)
    before = count(database)
    output = sluice.call("resume", run).expect(1).output
    assert "cannot resume" in output
    assert cause in output
    assert count(database) == before


def test_skip_step_does_not_skip_the_swap(sluice, proxy):
    database = proxy.database
    create_tables(database)
    kill_job_at(sluice, proxy, copy_job(database, staged=True), SWAP)
    sluice.call("resume", "--last", "--skip-step").expect()
    assert_copied(database)


def test_trigger_added_during_a_staged_load_stops_the_swap(sluice, proxy):
    database = proxy.database
    create_tables(database)
    run = interrupt(sluice, proxy, copy_job(database, staged=True))
    database.execute("CREATE TRIGGER t BEFORE INSERT ON dst FOR EACH ROW SET @n = 1")
    assert "triggers" in sluice.call("resume", run).expect(1).output
    assert count(database) == 0


def test_repeated_statement_is_not_still_running(sluice, database):
    create_tables(database)
    database.execute("CREATE TABLE log (n INT); BEGIN; SELECT * FROM log FOR UPDATE")
    job = sluice.start_job(copy_job(database, postSql=["INSERT INTO log VALUES (1)"]))
    wait_for(lambda: database.counter("Innodb_row_lock_current_waits"), "postSql to block")
    kill(job)
    assert "--repeat-step" in sluice.call("resume", "--last").expect(1).output
    database.execute("COMMIT")
    sluice.call("resume", "--last", "--repeat-step").expect()
    assert count(database, "log") == 1


@pytest.mark.parametrize("setting", ["SET autocommit = 0", "USE shared"])
def test_session_state_of_pre_sql_does_not_reach_the_progress_table(sluice, database, setting):
    create_tables(database)
    sluice.run(copy_job(database, preSql=[setting])).expect(written=ROWS)
    assert_copied(database)


def test_large_values_are_not_sorted_for_the_sake_of_resuming(sluice, database):
    database.execute(
        "CREATE TABLE src (id INT PRIMARY KEY, day INT, j JSON, KEY (day))"
        " SELECT n AS id, 1000 - n AS day, JSON_QUOTE(REPEAT('x', IF(n > 995, 600000, 1))) AS j"
        " FROM shared.numbers WHERE n <= 1000; ANALYZE TABLE src; CREATE TABLE dst LIKE src"
    )
    job = copy_job(database, reader=database.reader("src", where="day < 6"))
    assert resume_line(sluice, job).startswith("Resume: not possible")
    sluice.run(job).expect(written=6)
