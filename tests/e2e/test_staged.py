"""Loads into a staging table that is swapped in at the end."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from interruptions import (
    BATCH,
    COMMIT,
    CREATE_STAGING,
    DROP_OLD,
    QUICK_RETRIES,
    ROWS,
    SWAP,
    WRITE,
    account,
    assert_copied,
    copy_job,
    count,
    create_tables,
    kill,
    kill_job_at,
    last_run,
    leftovers,
    resume_line,
)
from proxy import Trap
from support import make_job, wait_for

OLD = ["-1|old", "-2|old"]
ADD_OLD = "INSERT INTO dst (id, v) VALUES (-1, 'old'), (-2, 'old')"


def create_live_table(database, **options):
    create_tables(database, **options)
    database.execute(ADD_OLD)


def assert_untouched(database):
    assert sorted(database.lines("SELECT id, v FROM dst")) == OLD


def test_readers_see_the_old_rows_or_the_new(sluice, each_database):
    database = each_database
    create_live_table(database, rows=5000)
    seen = []
    done = threading.Event()

    def watch():
        with database.server.connect(database.name) as connection, connection.cursor() as cursor:
            while not done.is_set():
                cursor.execute("SELECT COUNT(*), MIN(id) FROM dst")
                seen.append(cursor.fetchone())

    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(watch)
        try:
            wait_for(lambda: seen, "the first look")
            sluice.run(copy_job(database, channel=2, staged=True)).expect(written=5000)
            wait_for(lambda: seen[-1] != seen[0] or watching.done(), "a look at the new rows")
        finally:
            done.set()
        watching.result()
    assert [look for look, _ in itertools.groupby(seen)] == [(2, -2), (5000, 1)]
    assert_copied(database)


def test_indexes_defaults_checks_and_grants_survive(sluice, each_database):
    database = each_database
    create_live_table(database, target_key="PRIMARY KEY")
    database.execute(
        "ALTER TABLE dst ADD note VARCHAR(9) CHARSET latin1 DEFAULT 'unsaid' COMMENT 'why',"
        " ADD twice INT AS (id * 2) STORED, ADD INDEX by_word (v(3), id), ADD UNIQUE (twice),"
        " ADD CHECK (id <> 0), COMMENT 'live'"
    )
    definition = database.rows("SHOW CREATE TABLE dst")
    job = copy_job(database, column=["id", "v"], staged=True)
    with account(database, "SELECT ON dst") as login:
        for _ in range(2):
            sluice.run(job).expect(written=ROWS)
            assert database.rows("SHOW CREATE TABLE dst") == definition
        reader = database.query_reader("SELECT COUNT(*), MAX(note) FROM dst", **login)
        shown = sluice.run(make_job(reader, {"name": "streamwriter", "parameter": {}}))
    assert shown.expect().stdout == f"{ROWS}\tunsaid\n"


@pytest.mark.parametrize(
    ("sql", "writer", "word"),
    [
        ("CREATE TRIGGER t BEFORE INSERT ON dst FOR EACH ROW SET NEW.v = 'x'", {}, "trigger"),
        ("CREATE TRIGGER t AFTER DELETE ON dst FOR EACH ROW SET @n = 1", {}, "trigger"),
        ("CREATE TABLE c (id INT, FOREIGN KEY (id) REFERENCES dst (id))", {}, "foreign key"),
        ("ALTER TABLE dst ADD p INT, ADD FOREIGN KEY (p) REFERENCES src (id)", {}, "foreign key"),
        ("RENAME TABLE dst TO base; CREATE VIEW dst AS SELECT * FROM base", {}, "view"),
        ("DO 0", {"preSql": ["DELETE FROM dst WHERE id > 0"]}, "preSql"),
        ("DO 0", {"preSql": ["TRUNCATE TABLE @table"]}, "preSql"),
    ],
    ids=["trigger", "delete_trigger", "child", "parent", "view", "named", "placeholder"],
)
def test_swap_that_would_break_something_is_refused(sluice, each_database, sql, writer, word):
    database = each_database
    create_live_table(database, target_key="PRIMARY KEY")
    database.execute(sql)
    tables = database.tables()
    job = copy_job(database, column=["id", "v"], staged=True, **writer)
    assert word in sluice.run(job).expect(2).report["error"]
    assert database.tables() == tables
    assert_untouched(database)


def test_foreign_key_from_another_schema_is_refused(sluice, database, mysql, new_database):
    create_live_table(database, target_key="PRIMARY KEY")
    new_database(mysql).execute(
        f"CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES {database.name}.dst (id))"
    )
    assert "foreign key" in sluice.run(copy_job(database, staged=True)).expect(2).report["error"]
    assert_untouched(database)


def test_trigger_that_the_account_cannot_see_is_not_lost(sluice, database):
    create_live_table(database)
    database.execute("CREATE TRIGGER t AFTER DELETE ON dst FOR EACH ROW SET @n = 1")
    with account(database, "SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, ALTER ON *") as login:
        sluice.run(copy_job(database, staged=True, **login)).expect(2)
    assert database.lines(
        "SELECT event_object_table FROM information_schema.triggers"
        " WHERE trigger_schema = DATABASE()"
    ) == ["dst"]
    assert_untouched(database)


@pytest.mark.parametrize("limit", [{"record": 0}, {"percentage": 0.0001}], ids=str)
def test_failed_run_leaves_the_live_table_and_can_be_forgotten(sluice, each_database, limit):
    database = each_database
    create_live_table(database)
    database.execute("UPDATE src SET v = 'far too long a value' WHERE id = 550")
    result = sluice.run(copy_job(database, setting={"errorLimit": limit}, staged=True)).expect(1)
    assert_untouched(database)
    sluice.call("forget", result.report["run"]).expect()
    assert leftovers(database) == []
    assert_untouched(database)


def test_post_sql_sees_the_new_rows(sluice, database):
    create_live_table(database)
    job = copy_job(database, staged=True, postSql=["CREATE TABLE seen SELECT * FROM @table"])
    sluice.run(job).expect(written=ROWS)
    assert database.dump("seen") == database.dump("src")


def test_killed_load_goes_on_in_its_staging_table(sluice, each_proxy):
    database = each_proxy.database
    create_live_table(database)
    kill_job_at(sluice, each_proxy, copy_job(database, staged=True), COMMIT, nth=3, answered=True)
    assert_untouched(database)
    [staging] = [table for table in database.tables() if table.startswith("_sluice_new_")]
    assert count(database, staging) == 3 * BATCH
    writes = each_proxy.count(WRITE)
    sluice.resume().expect(written=ROWS)
    assert each_proxy.count(WRITE) < writes + ROWS // BATCH
    assert_copied(database)


def test_killed_load_of_a_query_restarts(sluice, proxy):
    database = proxy.database
    create_live_table(database)
    job = copy_job(database, reader=database.query_reader("SELECT * FROM src"), staged=True)
    assert resume_line(sluice, job).startswith("Resume: restarts, since")
    kill_job_at(sluice, proxy, job, COMMIT, nth=3, answered=True)
    assert_untouched(database)
    sluice.resume().expect(written=ROWS)
    assert_copied(database)


@pytest.mark.parametrize("fault", ["kill", "cut"])
@pytest.mark.parametrize("answered", [False, True], ids=["before", "after"])
@pytest.mark.parametrize("cue", [CREATE_STAGING, SWAP, DROP_OLD], ids=["create", "swap", "drop"])
def test_own_steps_are_safe_to_interrupt(sluice, proxy, cue, answered, fault):
    create_live_table(proxy.database)
    job = copy_job(proxy.database, staged=True, fail_over=QUICK_RETRIES)
    if fault == "kill":
        kill_job_at(sluice, proxy, job, cue, answered=answered)
        assert count(proxy.database) in (len(OLD), ROWS)
        sluice.resume().expect(written=ROWS)
    else:
        trap = proxy.trap(cue, answered=answered, then=Trap.cut)
        sluice.run(job).expect(written=ROWS)
        assert trap.times
    assert_copied(proxy.database)


def test_staging_table_that_has_gone_is_not_taken_for_a_swap(sluice, proxy):
    database = proxy.database
    create_live_table(database)
    kill_job_at(sluice, proxy, copy_job(database, staged=True), COMMIT, nth=3, answered=True)
    [staging] = [table for table in database.tables() if table.startswith("_sluice_new_")]
    database.execute(f"DROP TABLE {staging}")
    if sluice.resume().status == 0:
        assert_copied(database)
    else:
        assert_untouched(database)


def test_newer_run_starts_from_an_empty_staging_table(sluice, proxy):
    create_live_table(proxy.database)
    job = copy_job(proxy.database, staged=True)
    kill_job_at(sluice, proxy, job, COMMIT, nth=3, answered=True)
    older = last_run(sluice)["run"]
    sluice.run(job).expect(written=ROWS)
    assert "newer run" in sluice.call("resume", older).expect(1).output
    sluice.call("forget", older).expect()
    assert_copied(proxy.database)


def test_two_jobs_into_one_table_never_mix_their_rows(sluice, proxy):
    database = proxy.database
    create_live_table(database)
    even, odd = (
        copy_job(database, reader=database.reader("src", where=f"id % 2 = {rest}"), staged=True)
        for rest in (0, 1)
    )
    trap = proxy.trap(COMMIT, nth=2, answered=True)
    first = sluice.start_job(even)
    trap.wait(first)
    pause = proxy.trap(COMMIT, nth=2, answered=True)
    second = sluice.start_job(odd)
    pause.catches(second)
    trap.release()
    first.wait()
    shape = "SELECT COUNT(*), COUNT(DISTINCT id % 2) FROM dst WHERE id > 0"
    assert database.lines(shape) in (["0|0"], ["500|1"])
    proxy.disarm()
    if pause.link:
        pause.release()
    assert 0 in (first.finish().status, second.finish().status)
    assert database.lines(shape) == ["500|1"]


def create_sqlite_table(sqlite):
    sqlite.execute(
        "CREATE TABLE dst (id INT NOT NULL CHECK (id <> 0), v TEXT, note TEXT DEFAULT 'unsaid');"
        f"CREATE UNIQUE INDEX by_id ON dst (id); CREATE VIEW shown AS SELECT * FROM dst; {ADD_OLD}"
    )


def test_sqlite_swaps_after_a_kill_and_keeps_the_definition(sluice, proxy, sqlite):
    create_tables(proxy.database)
    create_sqlite_table(sqlite)
    setting = {"speed": {"channel": 1, "record": 700}}
    job = copy_job(proxy.database, sqlite, setting=setting, column=["id", "v"], staged=True)
    process = sluice.start_job(job)
    wait_for(
        lambda: any(count(sqlite, t) for t in sqlite.tables() if t.startswith("_sluice_new_")),
        "a batch to commit",
    )
    kill(process)
    assert_untouched(sqlite)
    sluice.resume().expect(written=ROWS)
    assert sqlite.lines("SELECT COUNT(*), MIN(id), MAX(note) FROM shown") == [f"{ROWS}|1|unsaid"]
    assert sqlite.lines("SELECT name FROM pragma_index_list('dst')") == ["by_id"]
    assert sqlite.tables() == ["dst"]


@pytest.mark.parametrize(
    ("sql", "word"),
    [
        ("CREATE TRIGGER t AFTER INSERT ON dst BEGIN SELECT 1; END", "trigger"),
        ("CREATE TABLE child (id INTEGER REFERENCES dst (id))", "foreign key"),
    ],
)
def test_sqlite_refuses_a_swap_that_would_break_something(sluice, database, sqlite, sql, word):
    create_tables(database)
    create_sqlite_table(sqlite)
    sqlite.execute(sql)
    job = copy_job(database, sqlite, column=["id", "v"], staged=True)
    assert word in sluice.run(job).expect(2).report["error"]
    assert_untouched(sqlite)
