"""Connections that are lost or go silent while the process lives."""

import itertools
import time

import pytest
from interruptions import (
    BATCH,
    COMMIT,
    QUICK_RETRIES,
    READ,
    RECORD_BATCH,
    ROWS,
    WRITE,
    account,
    assert_copied,
    copy_job,
    count,
    create_tables,
    leftovers,
)
from proxy import Proxy, Trap, statement
from support import wait_for

IMPATIENT = {"stallSeconds": 1}
MEGABYTE = 1 << 20
MOMENTS = {
    "before_rows": (WRITE, False),
    "after_rows": (WRITE, True),
    "after_progress_row": (RECORD_BATCH, True),
    "before_commit": (COMMIT, False),
    "after_commit": (COMMIT, True),
}


def create_wide_tables(database, megabytes, source_key="PRIMARY KEY", target_key=""):
    """Rows of a kilobyte, so that a read can be broken half way. Returns their number."""
    rows = megabytes * 1000
    database.execute(
        f"CREATE TABLE src (id INT NOT NULL {source_key}, v TEXT);"
        f"INSERT INTO src SELECT n, RPAD(n, 1050, 'x') FROM shared.numbers WHERE n <= {rows};"
        f"CREATE TABLE dst (id INT NOT NULL {target_key}, v TEXT)"
    )
    return rows


def cut_read_after_a_commit(sluice, proxy, job):
    trap = proxy.trap_answer(MEGABYTE)
    process = sluice.start_job(job)
    trap.wait(process)
    wait_for(lambda: count(proxy.database), "a batch to commit")
    trap.cut()
    return process.finish()


def test_killed_writer_session_loses_and_doubles_nothing(sluice, each_database):
    database = each_database
    create_tables(database, rows=100_000)
    # The batch that holds this row waits, with its earlier rows written.
    database.execute(
        "ALTER TABLE dst ADD gate INT AS (IF(id = 50500, 1, NULL)) STORED, ADD UNIQUE (gate);"
        "BEGIN; INSERT INTO dst (id) VALUES (50500)"
    )
    process = sluice.start_job(copy_job(database, batchSize=5000))
    wait_for(lambda: database.counter("Innodb_row_lock_current_waits"), "the Writer to block")
    session = database.value(
        "SELECT id FROM information_schema.processlist"
        " WHERE db = DATABASE() AND info RLIKE '^(LOAD|INSERT)'"
    )
    database.execute(f"KILL {session}; ROLLBACK")
    process.finish().expect(written=100_000, dirty=0)
    assert database.lines("SELECT COUNT(*), COUNT(DISTINCT id) FROM dst") == ["100000|100000"]


@pytest.mark.parametrize("moment", MOMENTS)
def test_cut_writer_reconnects_with_its_batch(sluice, each_proxy, moment):
    database = each_proxy.database
    create_tables(database)
    cue, answered = MOMENTS[moment]
    trap = each_proxy.trap(cue, nth=3, answered=answered, then=Trap.cut)
    sluice.run(copy_job(database, fail_over=QUICK_RETRIES)).expect(written=ROWS)
    assert len(trap.times) == 1
    assert each_proxy.count(READ) == 1
    assert_copied(database)


def test_every_commit_may_lose_its_answer(sluice, proxy):
    database = proxy.database
    create_tables(database, source_key="")
    database.execute("UPDATE src SET v = 'far too long a value' WHERE id % 50 = 0")
    trap = proxy.trap(COMMIT, answered=True, then=Trap.cut, every=True)
    job = copy_job(
        database,
        reader=database.query_reader("SELECT * FROM src"),
        channel=3,
        setting={"errorLimit": {"record": 20}},
        fail_over=QUICK_RETRIES,
    )
    sluice.run(job).expect(written=ROWS - 20, dirty=20)
    assert len(trap.times) >= ROWS // BATCH
    assert database.lines("SELECT COUNT(*), COUNT(DISTINCT id) FROM dst") == ["980|980"]


def test_commit_that_arrives_after_the_reconnect_counts_once(sluice, each_proxy):
    database = each_proxy.database
    create_tables(database)
    trap = each_proxy.trap(COMMIT, nth=3)
    process = sluice.start_job(copy_job(database, fail_over=QUICK_RETRIES))
    trap.wait(process)
    sent = len(each_proxy.statements)
    trap.cut_client()
    wait_for(lambda: len(each_proxy.statements) > sent, "the Writer to reconnect")
    time.sleep(0.3)
    trap.release()
    process.finish().expect(written=ROWS)
    assert_copied(database)


def test_lost_commit_without_a_progress_table_is_not_guessed(sluice, proxy):
    create_tables(proxy.database)
    proxy.trap(COMMIT, answered=True, then=Trap.cut)
    result = sluice.run(copy_job(proxy.database, progress=False, fail_over=QUICK_RETRIES))
    assert "cannot resume" in result.expect(1).report["error"]
    assert count(proxy.database) == BATCH


def test_lost_commit_of_a_narrow_account_restarts_an_upsert(sluice, proxy):
    database = proxy.database
    create_tables(database, target_key="PRIMARY KEY")
    trap = proxy.trap(COMMIT, nth=3, answered=True, then=Trap.cut)
    with account(database, "SELECT, INSERT, UPDATE, TRIGGER ON dst") as login:
        job = copy_job(database, writeMode="update", fail_over=QUICK_RETRIES, **login)
        sluice.run(job).expect(written=ROWS)
    assert trap.times
    assert_copied(database)


def test_cut_reader_goes_on_after_what_is_committed(sluice, each_proxy):
    database = each_proxy.database
    rows = create_wide_tables(database, 2)
    job = copy_job(database, fail_over=QUICK_RETRIES)
    cut_read_after_a_commit(sluice, each_proxy, job).expect(written=rows)
    assert each_proxy.count(READ) >= 2
    assert_copied(database)


def test_cut_reader_into_sqlite(sluice, proxy, sqlite):
    rows = create_wide_tables(proxy.database, 2)
    sqlite.execute("CREATE TABLE dst (id INTEGER, v TEXT)")
    trap = proxy.trap_answer(MEGABYTE, then=Trap.cut)
    sluice.run(copy_job(proxy.database, sqlite, fail_over=QUICK_RETRIES)).expect(written=rows)
    assert trap.times
    assert sqlite.dump("dst") == sorted(proxy.database.rows("SELECT * FROM src"), key=repr)
    assert sqlite.tables() == ["dst"]


def test_cut_reader_of_a_keyless_table_restarts_if_that_is_harmless(sluice, proxy):
    rows = create_wide_tables(proxy.database, 2, source_key="")
    job = copy_job(proxy.database, preSql=["TRUNCATE TABLE dst"], fail_over=QUICK_RETRIES)
    cut_read_after_a_commit(sluice, proxy, job).expect(written=rows)
    assert_copied(proxy.database)


def test_cut_reader_of_a_keyless_table_fails_and_says_what_was_committed(sluice, proxy):
    create_wide_tables(proxy.database, 2, source_key="")
    job = copy_job(proxy.database, fail_over=QUICK_RETRIES)
    result = cut_read_after_a_commit(sluice, proxy, job)
    result.expect(1, written=proxy.database.value("SELECT COUNT(DISTINCT id) FROM dst"))
    assert "cannot resume" in result.report["error"]
    assert count(proxy.database) == result.report["written"]


def test_statement_of_the_job_is_not_sent_again_after_its_answer_is_lost(sluice, proxy):
    database = proxy.database
    create_tables(database)
    database.execute("CREATE TABLE log (n INT)")
    proxy.trap(statement("INTO log"), answered=True, then=Trap.cut)
    job = copy_job(database, postSql=["INSERT INTO log VALUES (1)"], fail_over=QUICK_RETRIES)
    assert "--skip-step" in sluice.run(job).expect(1, written=ROWS).output
    assert count(database, "log") == 1


def test_connections_that_the_server_drops_when_idle(sluice, database):
    create_tables(database, rows=3)
    reader = database.query_reader("SELECT id, IF(id = 2 AND SLEEP(2.5), '', v) FROM src")
    with database.server_setting("wait_timeout", 1):
        job = copy_job(database, reader=reader, batchSize=1, postSql=["DO 0"])
        sluice.run(job).expect(written=3)
    assert_copied(database)


def test_crashed_server_is_waited_for(sluice, mysql_to_crash, new_database):
    database = new_database(mysql_to_crash)
    rows = create_wide_tables(database, 20)
    with Proxy(database) as proxy:
        trap = proxy.trap(COMMIT, nth=3, answered=True)
        process = sluice.start_job(copy_job(proxy.database, channel=2, batchSize=500))
        trap.wait(process)
        database.crash_server()
        trap.cut()
        process.finish().expect(written=rows)
    assert database.lines("SELECT COUNT(*), COUNT(DISTINCT id) FROM dst") == [f"{rows}|{rows}"]
    assert leftovers(database) == []


# The server has sent all of the small table, and is blocked in sending the large one.
@pytest.mark.parametrize(
    ("server", "megabytes"), [("mysql", 2), ("mysql", 20), ("mariadb", 20)], ids=str
)
def test_silent_source_is_named_and_read_again(sluice, request, new_database, server, megabytes):
    database = new_database(request.getfixturevalue(server))
    rows = create_wide_tables(database, megabytes)
    with Proxy(database) as proxy:
        trap = proxy.trap_answer(MEGABYTE)
        job = copy_job(proxy.database, database, setting=IMPATIENT, batchSize=500)
        result = sluice.run(job).expect(written=rows)
    assert trap.times
    [warning] = [line for line in result.stderr.splitlines() if "stalled" in line]
    assert "reading" in warning
    assert database.lines("SELECT COUNT(*), COUNT(DISTINCT id) FROM dst") == [f"{rows}|{rows}"]


@pytest.mark.parametrize("moment", ["after_rows", "before_commit", "after_commit"])
def test_silent_target_is_named_and_its_locks_are_freed(sluice, proxy, database, moment):
    create_tables(database, target_key="PRIMARY KEY")
    cue, answered = MOMENTS[moment]
    trap = proxy.trap(cue, nth=3, answered=answered)
    process = sluice.start_job(copy_job(database, proxy.database, setting=IMPATIENT))
    # Less than the server would let a new session wait for the old one's locks.
    result = process.finish(seconds=40).expect(written=ROWS, dirty=0)
    assert trap.times
    [warning] = [line for line in result.stderr.splitlines() if "stalled" in line]
    assert "writing to" in warning
    assert_copied(database)


@pytest.mark.parametrize("server", ["mysql", "mariadb"])
def test_slow_statements_are_no_stall(sluice, request, new_database, server):
    database = new_database(request.getfixturevalue(server))
    create_tables(database, target_key="PRIMARY KEY", rows=3)
    database.execute("BEGIN; INSERT INTO dst VALUES (2, 'locked')")
    with Proxy(database) as proxy:
        reader = proxy.database.query_reader("SELECT id, IF(id = 2 AND SLEEP(1.6), '', v) FROM src")
        job = copy_job(proxy.database, reader=reader, setting=IMPATIENT, preSql=["DO SLEEP(1.6)"])
        process = sluice.start_job(job)
        wait_for(lambda: database.counter("Innodb_row_lock_current_waits"), "the Writer to block")
        time.sleep(1.6)
        database.execute("ROLLBACK")
        assert "warning" not in process.finish().expect(written=3).output
        assert [proxy.count(cue) for cue in (READ, statement("^DO SLEEP"))] == [1, 1]
    assert_copied(database)


def test_reader_that_times_out_on_a_lock_tries_again(sluice, proxy, database):
    create_tables(database)
    trap = proxy.trap(READ)
    reader = proxy.database.reader("src", session=["SET lock_wait_timeout = 1"])
    process = sluice.start_job(copy_job(database, reader=reader, fail_over=QUICK_RETRIES))
    trap.wait(process)
    with database.server.connect(database.name) as other:
        other.query("LOCK TABLES src WRITE")
        trap.release()
        time.sleep(1.3)
    process.finish().expect(written=ROWS)
    assert proxy.count(READ) == 2
    assert_copied(database)


@pytest.mark.parametrize("cue", [READ, WRITE], ids=["reader", "writer"])
@pytest.mark.parametrize("attempts", [1, 3])
def test_max_retry_times_bounds_the_attempts(sluice, proxy, cue, attempts):
    create_tables(proxy.database)
    trap = proxy.trap(cue, then=Trap.cut, every=True)
    job = copy_job(proxy.database, fail_over={"maxRetryTimes": attempts} | QUICK_RETRIES)
    sluice.run(job).expect(1, written=0)
    assert len(trap.times) == attempts
    proxy.disarm()
    sluice.resume().expect(written=ROWS)
    assert_copied(proxy.database)


def test_retry_interval_spaces_the_attempts(sluice, proxy):
    create_tables(proxy.database)
    trap = proxy.trap(WRITE, then=Trap.cut, every=True)
    job = copy_job(proxy.database, fail_over={"maxRetryTimes": 2, "retryIntervalInMsec": 800})
    sluice.run(job).expect(1)
    [(first, second)] = itertools.pairwise(trap.times)
    assert second - first >= 0.8


def test_pauses_double_by_default(sluice, proxy):
    create_tables(proxy.database)
    trap = proxy.trap(WRITE, then=Trap.cut, every=True)
    sluice.run(copy_job(proxy.database, fail_over={"maxRetryTimes": 3})).expect(1)
    first, second = (later - earlier for earlier, later in itertools.pairwise(trap.times))
    assert first >= 0.25
    assert second >= 0.5


def test_twelve_attempts_by_default(sluice, proxy):
    create_tables(proxy.database)
    trap = proxy.trap(WRITE, then=Trap.cut, every=True)
    job = copy_job(proxy.database, fail_over={"maxWaitInMsec": 60_000} | QUICK_RETRIES)
    assert "unknown key" not in sluice.run(job).expect(1).output
    assert len(trap.times) == 12


def test_progress_renews_the_attempts(sluice, proxy):
    create_tables(proxy.database)
    traps = [proxy.trap(COMMIT, nth=nth, then=Trap.cut) for nth in (2, 5, 8, 11)]
    job = copy_job(proxy.database, fail_over={"maxRetryTimes": 2} | QUICK_RETRIES)
    sluice.run(job).expect(written=ROWS)
    assert all(trap.times for trap in traps)
    assert_copied(proxy.database)


def test_server_that_was_never_reached_gets_three_attempts(sluice, proxy, database):
    create_tables(database)
    proxy.refusing = True
    assert sluice.run(copy_job(proxy.database, database)).status != 0
    assert len(proxy.refusals) == 3


def test_signal_ends_the_pause_between_attempts(sluice, proxy):
    create_tables(proxy.database)
    trap = proxy.trap(COMMIT, nth=3, then=Trap.cut)
    process = sluice.start_job(copy_job(proxy.database, fail_over={"retryIntervalInMsec": 30_000}))
    trap.wait(process)
    wait_for(lambda: "warning" in process.output(), "the loss to be noticed")
    process.terminate()
    process.finish(seconds=10).expect(1, status="cancelled", written=2 * BATCH)
