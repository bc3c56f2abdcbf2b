"""Jobs that meet another session's locks: retries, back pressure and cancellation."""

import re
import time
from pathlib import Path

import pytest
from support import make_job, wait_for

MEGABYTE = 1 << 20


def wait_for_a_blocked_writer(database):
    wait_for(lambda: database.counter("Innodb_row_lock_current_waits"), "a Writer to block")


def hold_key(database, key):
    """Leaves an insert into `dst` uncommitted, so that a Writer of that key must wait."""
    database.execute(f"BEGIN; INSERT INTO dst (id) VALUES ({key})")


def create_tables(database, rows):
    database.execute(
        "CREATE TABLE src (id INT PRIMARY KEY, v INT)"
        f" SELECT n AS id, n AS v FROM shared.numbers WHERE n <= {rows};"
        "CREATE TABLE dst LIKE src"
    )


def test_deadlocked_batch_is_retried(sluice, each_database):
    database = each_database
    create_tables(database, 10)
    database.execute(
        "INSERT INTO dst SELECT id, 0 FROM src; ALTER TABLE dst ADD u INT UNIQUE;"
        "CREATE TABLE ballast (n INT);"
        # The server rolls back the transaction that has changed fewer rows.
        "BEGIN; INSERT INTO ballast SELECT n FROM shared.numbers WHERE n <= 1000;"
        "UPDATE dst SET v = -1 WHERE id = 9"
    )
    writer = database.writer("dst", column=["id", "v"], writeMode="update")
    job = sluice.start_job(make_job(database.reader("src"), writer))
    wait_for_a_blocked_writer(database)
    # The Writer holds row 2, so this returns only once it has lost a deadlock.
    database.execute("UPDATE dst SET v = -1 WHERE id = 2; COMMIT")
    job.finish().expect(written=10, dirty=0)
    assert database.value("SELECT COUNT(*) FROM dst WHERE v = id") == 10


def test_lock_timeout_is_retried(sluice, each_database):
    database = each_database
    create_tables(database, 10)
    hold_key(database, 5)
    waits = database.counter("Innodb_row_lock_waits")
    writer = database.writer("dst", session=["SET innodb_lock_wait_timeout = 1"])
    job = sluice.start_job(make_job(database.reader("src"), writer))
    wait_for(
        lambda: database.counter("Innodb_row_lock_waits") >= waits + 2 or job.poll() is not None,
        "a second attempt",
    )
    database.execute("ROLLBACK")
    job.finish().expect(written=10, dirty=0)
    assert database.dump("dst") == database.dump("src")


def start_stalled_copy(sluice, database, query):
    """Returns the job once its source has stopped sending, and the bytes sent until then."""
    database.execute("CREATE TABLE dst (id INT PRIMARY KEY, s MEDIUMTEXT)")
    hold_key(database, 1)
    start = database.counter("Bytes_sent")
    job = sluice.start_job(make_job(database.query_reader(query), database.writer("dst")))
    wait_for_a_blocked_writer(database)

    def is_quiet():
        before = database.counter("Bytes_sent")
        time.sleep(0.5)
        return database.counter("Bytes_sent") - before < 10_000

    wait_for(is_quiet, "the source to stall")
    return job, database.counter("Bytes_sent") - start


def test_blocked_target_stalls_a_read_of_four_gigabytes(sluice, database):
    query = "SELECT n, REPEAT('x', 40000) FROM shared.numbers"
    job, sent = start_stalled_copy(sluice, database, query)
    status = Path(f"/proc/{job.pid}/status").read_text()
    assert sent < 100 * MEGABYTE
    # Loose enough for the sanitizers' shadow memory.
    assert int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024 < 600 * MEGABYTE
    database.execute("ROLLBACK")


def test_stalled_read_outlasts_the_write_timeout_of_the_server(sluice, database):
    query = "SELECT n, REPEAT('x', 4000) FROM shared.numbers WHERE n <= 20000"
    with database.server_setting("net_write_timeout", 1):
        job, sent = start_stalled_copy(sluice, database, query)
        time.sleep(2)
        database.execute("ROLLBACK")
        job.finish().expect(written=20000)
    assert sent < 4000 * 20000
    assert database.value("SELECT SUM(LENGTH(s)) FROM dst") == 4000 * 20000


def cancel(job):
    job.terminate()
    # Far less than the server would make it wait.
    result = job.finish(seconds=10).expect(1)
    assert result.report["status"] == "cancelled"
    return result


def test_signal_ends_a_blocked_write_and_reports_what_was_committed(sluice, each_database):
    database = each_database
    create_tables(database, 1000)
    hold_key(database, 550)
    writer = database.writer("dst", batchSize=100, postSql=["DELETE FROM dst"])
    job = sluice.start_job(make_job(database.reader("src"), writer))
    wait_for_a_blocked_writer(database)
    cancel(job).expect(1, written=500, dirty=0)
    database.execute("ROLLBACK")
    assert database.lines("SELECT COUNT(*), MAX(id) FROM dst") == ["500|500"]


@pytest.mark.parametrize("step", ["query", "session", "preSql", "postSql"])
def test_signal_ends_a_blocked_statement_on_the_server_too(sluice, database, step):
    create_tables(database, 1)
    # Unlike SLEEP, this never notices that its client has gone.
    busy = "SELECT 1, BENCHMARK(100000000000, MD5('x'))"
    reader = database.query_reader(busy) if step == "query" else database.reader("src")
    writer = database.writer("dst", **({} if step == "query" else {step: [busy]}))
    running = (
        "SELECT id FROM information_schema.processlist"
        f" WHERE db = '{database.name}' AND info LIKE 'SELECT 1, BENCH%' AND state = 'executing'"
    )
    job = sluice.start_job(make_job(reader, writer))
    try:
        wait_for(lambda: database.rows(running), "the statement to start")
        cancel(job)
        wait_for(lambda: not database.rows(running), "the statement to end", seconds=10)
    finally:
        for (session,) in database.rows(running):
            database.execute(f"KILL {session}")


def test_signal_ends_a_throttled_job(sluice, database):
    create_tables(database, 10000)
    job = make_job(database.reader("src"), database.writer("dst"), speed={"record": 10})
    running = sluice.start_job(job)
    wait_for(lambda: database.value("SELECT COUNT(*) FROM dst"), "the first rows", seconds=30)
    assert cancel(running).report["written"] == database.value("SELECT COUNT(*) FROM dst")
