"""`sluice verify`, and the job setting that makes it a run's last step."""

import contextlib
import json
import os
import signal

import pytest
from jobs import PRIVATE, Gate, copy_job, stream_job, stream_reader
from service_support import Service
from support import make_job

DIFFERS = 3
NAMED_OF_EACH_KIND = 20


@pytest.fixture(params=["mysql", "mariadb", "sqlite"])
def place(request, new_database):
    fixture = request.getfixturevalue(request.param)
    return fixture if request.param == "sqlite" else new_database(fixture)


def table_job(place, channel=1, setting=None, **writer):
    return make_job(place.reader("src"), place.writer("dst", **writer), channel, **(setting or {}))


def verify(sluice, job, *arguments, **options):
    return sluice.call("verify", sluice.job_file(job), *arguments, report=True, **options)


def expect_found(result, status, missing=0, extra=0, changed=0, **others):
    """Checks the exit status and the counts, and gives the named rows as (kind, row, columns)."""
    found = result.expect(status).report["verify"]
    wanted = {"missing": missing, "extra": extra, "changed": changed, "passed": status == 0}
    assert {name: found[name] for name in wanted | others} == wanted | others, result.output
    return [(row["kind"], row["row"], row["columns"]) for row in found["rows"]]


def test_names_missing_extra_and_changed_rows(sluice, place):
    place.execute(
        """CREATE TABLE src (id INTEGER PRIMARY KEY, word VARCHAR(9), n INT);
        CREATE TABLE dst (id INTEGER PRIMARY KEY, word VARCHAR(9), n INT);
        INSERT INTO src VALUES (1, 'one', 1), (2, 'two', 2), (3, 'three', 3), (4, 'four', 4)"""
    )
    job = table_job(place)
    sluice.run(job).expect(written=4)
    same = verify(sluice, job)
    assert expect_found(same, 0, source=4, target=4) == []
    assert same.stdout == "Compared 4 rows in the source with 4 in the target: no differences\n"

    place.execute("UPDATE dst SET id = 9 WHERE id = 2; UPDATE dst SET n = NULL WHERE id = 3")
    result = verify(sluice, job)
    assert expect_found(result, DIFFERS, missing=1, extra=1, changed=1) == [
        ("missing", "id = 2", []),
        ("extra", "id = 9", []),
        ("changed", "id = 3", ["n"]),
    ]
    assert "changed dst (id = 3): n is 3 in the source and NULL in the target\n" in result.stdout


def test_counts_duplicates_without_a_key(sluice, place):
    place.execute(
        """CREATE TABLE src (a VARCHAR(9), b VARCHAR(9));
        CREATE TABLE dst (a VARCHAR(9), b VARCHAR(9));
        INSERT INTO src VALUES ('x', 'y'), ('x', 'y'), ('x', 'y'), ('z', NULL), ('ab', 'c');
        INSERT INTO dst VALUES ('x', 'y'), ('z', NULL), ('z', NULL), ('z', NULL), ('a', 'bc')"""
    )
    result = verify(sluice, table_job(place))
    expect_found(result, DIFFERS, missing=3, extra=3)
    assert 'missing dst (a = "x", b = "y"), 2 times\n' in result.stdout
    assert 'extra   dst (a = "z", b = NULL), 2 times\n' in result.stdout


def test_a_source_key_names_changes_in_a_keyless_target(sluice, database):
    database.execute(
        """CREATE TABLE src (id INT PRIMARY KEY, n INT); CREATE TABLE dst (id INT, n INT);
        INSERT INTO src VALUES (1, 1), (2, 2); INSERT INTO dst VALUES (1, 1), (1, 1), (2, 5)"""
    )
    named = expect_found(verify(sluice, table_job(database)), DIFFERS, extra=1, changed=1)
    assert named == [("extra", "id = 1", []), ("changed", "id = 2", ["n"])]


@pytest.mark.parametrize(
    ("kind", "one", "other"),
    [
        ("VARCHAR(9)", "'a'", "'A'"),
        ("VARCHAR(9)", "'e'", "'é'"),
        ("VARCHAR(9) COLLATE utf8mb4_general_ci", "'a'", "'a '"),
        ("VARCHAR(9)", "''", "NULL"),
        ("VARCHAR(9) CHARACTER SET gbk", "'字'", "'宇'"),
        ("TEXT", "CONCAT(REPEAT('字', 9000), 'a')", "CONCAT(REPEAT('字', 9000), 'b')"),
        ("BLOB", "X'00'", "X'0000'"),
        ("FLOAT", "16777216", "16777218"),
        ("DOUBLE", "0.1", "0.10000000000000002"),
        ("DECIMAL(30,2)", "100", "10"),
        ("DECIMAL(30,0)", "100", "1"),
        ("TIMESTAMP(6)", "'2024-01-01 00:00:00.000001'", "'2024-01-01 00:00:00'"),
        ("JSON", "'[1, 2]'", "'[2, 1]'"),
        ("JSON", "'1'", "'\"1\"'"),
        ("SET('a', 'b')", "'a,b'", "'a'"),
    ],
)
def test_sees_the_least_change(sluice, database, kind, one, other):
    database.execute(
        f"""CREATE TABLE src (id INT PRIMARY KEY, v {kind}); CREATE TABLE dst LIKE src;
        INSERT INTO src VALUES (1, {one}), (2, {one});
        INSERT INTO dst VALUES (1, {one}), (2, {other})"""
    )
    named = expect_found(verify(sluice, table_job(database)), DIFFERS, changed=1)
    assert named == [("changed", "id = 2", ["v"])]


def test_sqlite_text_is_not_the_number_or_the_bytes_that_it_spells(sluice, sqlite):
    sqlite.execute(
        """CREATE TABLE src (id TEXT PRIMARY KEY, v); CREATE TABLE dst (id TEXT PRIMARY KEY, v);
        INSERT INTO src VALUES ('a', '1'), ('b', 'x'), ('c', 2);
        INSERT INTO dst VALUES ('a', 1), ('b', X'78'), ('c', 2.0)"""
    )
    named = expect_found(verify(sluice, table_job(sqlite)), DIFFERS, changed=2)
    assert [row for _, row, _ in named] == ['id = "a"', 'id = "b"']


@pytest.mark.parametrize(
    ("server", "kind", "texts"),
    [
        ("mysql", "JSON", ['{"bb":1e2,  "a":"\\u00e9", "c":[-0.0, 1.50]}', '{"a":1,"a":2}']),
        ("mysql", "SET('b', 'a')", ["a,b", "a,a", ""]),
        ("mysql", "DOUBLE(12,2)", ["1.14", "-0.001", "-7.57", "1234567.891"]),
        ("mysql", "DECIMAL(8,3) ZEROFILL", ["1.5", "0", "100"]),
        ("mysql", "DOUBLE", ["-0.0"]),
        ("mysql_new_york", "TIMESTAMP NULL", ["2024-11-03 01:30:00-04:00", "2024-11-03 06:30:00Z"]),
        ("mariadb", "UUID", ["123E4567E89B12D3A456426655440000"]),
        ("mariadb", "INET6", ["2001:0DB8:0:0:0:0:0:1"]),
    ],
)
def test_another_spelling_is_no_difference(sluice, request, new_database, server, kind, texts):
    database = new_database(request.getfixturevalue(server))
    database.execute(f"CREATE TABLE src (v TEXT); CREATE TABLE dst (v {kind})")
    for text in texts:
        database.execute(f"INSERT INTO src VALUES (X'{text.encode().hex()}')")
    result = sluice.run(table_job(database, setting={"verify": True}))
    expect_found(result, 0, source=len(texts), target=len(texts))
    assert sorted(database.lines("SELECT v FROM dst")) != sorted(texts)


def test_a_rejected_row_is_missing_with_its_reason(sluice, database):
    job = copy_job(database, "words", clean=2, dirty=1, errorLimit={"record": 1})
    sluice.run(job).expect(written=2, dirty=1)
    result = verify(sluice, job)
    assert expect_found(result, DIFFERS, missing=1) == [("missing", "id = 1", ["word"])]
    assert "word: the text is too long" in result.stdout


@pytest.mark.parametrize(("mode", "loser"), [("replace", 1), ("update", 1), ("insert ignore", 3)])
def test_one_of_the_rows_of_a_key_survives(sluice, place, mode, loser):
    place.execute(
        """CREATE TABLE src (id INT, n INT); CREATE TABLE dst (id INT UNIQUE, n INT);
        INSERT INTO src VALUES (1, 1), (1, 2), (1, 3), (2, 0), (NULL, 0), (NULL, 0)"""
    )
    job = table_job(place, setting={"verify": True}, writeMode=mode)
    expect_found(sluice.run(job), 0, source=6, target=4, superseded=2)
    place.execute(f"UPDATE dst SET n = {loser} WHERE id = 1")
    assert expect_found(verify(sluice, job), DIFFERS, changed=1) == [("changed", "id = 1", ["n"])]
    expect_found(verify(sluice, table_job(place)), DIFFERS, missing=2, superseded=0)


def test_many_sources_into_one_target_or_one_each(sluice, database):
    for shard in range(3):
        database.execute(
            f"""CREATE TABLE src_{shard} (id INT PRIMARY KEY, n INT);
            CREATE TABLE dst_{shard} LIKE src_{shard};
            INSERT INTO src_{shard} VALUES ({shard}, 0), (9, {shard})"""
        )
    database.execute("CREATE TABLE dst LIKE src_0")
    reader = database.reader("src_[0-2]")
    merging = make_job(reader, database.writer("dst", writeMode="replace"), 2, verify=True)
    expect_found(sluice.run(merging), 0, source=6, target=4, superseded=2)
    database.execute("UPDATE dst SET n = 7 WHERE id = 9")
    expect_found(verify(sluice, merging), DIFFERS, changed=1)

    pairwise = make_job(reader, database.writer("dst_[0-2]"), 2, verify=True)
    expect_found(sluice.run(pairwise), 0, source=6, target=6)
    database.execute("DELETE FROM dst_1 WHERE id = 1; INSERT INTO dst_2 VALUES (1, 0)")
    result = verify(sluice, pairwise)
    expect_found(result, DIFFERS, missing=1, extra=1)
    assert result.stdout.startswith("missing dst_1 (id = 1)\nextra   dst_2 (id = 1)\n")


def test_generated_ids_are_left_out(sluice, database):
    database.execute("CREATE TABLE dst (id INT AUTO_INCREMENT PRIMARY KEY, word VARCHAR(9))")
    reader = stream_reader(3)
    reader["parameter"]["column"][0]["value"] = "0"
    job = make_job(reader, database.writer("dst"), 2, verify=True)
    result = sluice.run(job)
    expect_found(result, 0, source=6, target=6)
    assert "dst generates values of id" in result.stderr
    database.execute("DELETE FROM dst WHERE id = 2")
    assert expect_found(verify(sluice, job), DIFFERS, missing=1) == [
        ("missing", 'word = "seven"', [])
    ]


def wide_numbers(database, copies, shift):
    """A job whose two sides have `copies` times 100,000 rows, with `n` differing by `shift`."""
    query = (
        "SELECT a.n + {} AS n, b.n AS part, REPEAT('x', 90) AS filler"
        f" FROM shared.numbers a JOIN shared.numbers b ON b.n <= {copies}"
    )
    database.execute("DROP TABLE IF EXISTS dst; CREATE TABLE dst " + query.format(shift))
    return make_job(database.query_reader(query.format(0)), database.writer("dst"))


def test_memory_does_not_grow_with_the_differences(sluice, database):
    def peak_kb(copies):
        job = wide_numbers(database, copies, shift=90_000)
        process = sluice.start("verify", sluice.job_file(job), report=True)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        result = process.finish()
        differing = 90_000 * copies
        named = expect_found(result, DIFFERS, missing=differing, extra=differing)
        assert len(named) == 2 * NAMED_OF_EACH_KIND
        assert f"and {2 * differing - len(named):,} more\n" in result.stdout
        return usage.ru_maxrss

    # The larger has 150 MB more of rows to sort.
    assert peak_kb(8) - peak_kb(2) < 50_000


def test_a_missing_temporary_folder_fails_clearly(sluice, database):
    job = wide_numbers(database, copies=2, shift=100_000)
    result = verify(sluice, job, env={"TMPDIR": str(sluice.folder / "absent")}).expect(1)
    assert "in $TMPDIR" in result.stderr
    # The reads that it gave up hold no lock.
    database.execute("SET lock_wait_timeout = 30; DROP TABLE dst")


def test_reads_both_sides_in_parts(sluice, database):
    database.execute(
        """CREATE TABLE src (n INT PRIMARY KEY) SELECT n FROM shared.numbers;
        CREATE TABLE dst (n INT PRIMARY KEY) SELECT n FROM src WHERE n <> 50001"""
    )
    job = make_job(database.reader("src", splitPk="n"), database.writer("dst"), 4)
    named = expect_found(verify(sluice, job), DIFFERS, missing=1, source=100_000, target=99_999)
    assert named == [("missing", "n = 50001", [])]


def test_changes_nothing_and_fills_in_variables(sluice, sqlite):
    sqlite.execute(
        """CREATE TABLE src (n INT); CREATE TABLE dst (n INT);
        INSERT INTO src VALUES (1), (2); INSERT INTO dst VALUES (1)"""
    )
    before = sqlite.path.read_bytes()
    steps = {
        "preSql": ["DROP TABLE dst", "CREATE TABLE dst (n INT)"],
        "postSql": ["DELETE FROM src"],
    }
    job = make_job(sqlite.reader("src", where="n = ${n}"), sqlite.writer("dst", **steps))
    expect_found(verify(sluice, job, "-p", "n=1"), 0, source=1, target=1)
    assert sqlite.path.read_bytes() == before
    assert not sluice.state.exists()


def test_can_be_cancelled_inside_a_query(sluice, database):
    gate = Gate(database)
    database.execute("CREATE TABLE dst (n INT)")
    reader = database.query_reader(f"SELECT GET_LOCK('{database.name}', 600)")
    job = sluice.job_file(make_job(reader, database.writer("dst")))
    process = sluice.start("verify", job, report=True)
    gate.await_jobs(1)
    process.send_signal(signal.SIGINT)
    assert "verify" not in process.finish().expect(1, status="cancelled").report


def test_refuses_what_it_cannot_compare(sluice, sqlite):
    sqlite.execute("CREATE TABLE src (n INT); CREATE TABLE dst (n INT); INSERT INTO src VALUES (1)")
    random = stream_reader(1)
    random["parameter"]["column"] = [{"type": "long", "random": "1, 9"}]
    swapping = table_job(sqlite, postSql=["ALTER TABLE dst RENAME TO live"])
    for job, reason in [
        (stream_job(), "cannot be read back"),
        (make_job(random, sqlite.writer("dst")), "random columns"),
        (swapping, "postSql renames or drops dst"),
    ]:
        assert reason in verify(sluice, job).expect(2).stderr
        job["job"]["setting"]["verify"] = True
        assert reason in sluice.run(job).expect(2).stderr
    assert sqlite.rows("SELECT * FROM dst") == []
    absent = make_job(sqlite.reader("src"), sqlite.writer("no", preSql=["CREATE TABLE no (n INT)"]))
    assert "has no table no" in verify(sluice, absent).expect(2).stderr


def test_a_run_expects_the_rows_that_it_left_out(sluice, database):
    database.execute(
        """CREATE TABLE src (id INT PRIMARY KEY, word VARCHAR(9));
        CREATE TABLE dst (id INT PRIMARY KEY, word VARCHAR(3));
        INSERT INTO src VALUES (1, 'new'), (2, 'too long'), (3, 'new');
        INSERT INTO dst VALUES (3, 'old'), (4, 'old')"""
    )
    setting = {"verify": True, "errorLimit": {"record": 1}}
    result = sluice.run(table_job(database, setting=setting, writeMode="insert ignore"))
    expect_found(result.expect(written=1, dirty=1, skipped=1), 0, missing=1, changed=1, extra=1)
    assert "warning: the target holds 1 row that the source lacks" in result.stderr


@pytest.mark.parametrize(
    ("damage", "found"),
    [
        ("DELETE FROM dst", {"missing": 1}),
        ("UPDATE dst SET word = 'other'", {"changed": 1}),
        (f"INSERT INTO dst VALUES (2, '{PRIVATE}')", {"extra": 1}),
    ],
)
def test_other_differences_fail_a_run(sluice, sqlite, damage, found):
    sqlite.execute(
        f"""CREATE TABLE src (id INT, word TEXT); CREATE TABLE dst (id INT PRIMARY KEY, word TEXT);
        INSERT INTO src VALUES (1, '{PRIVATE}')"""
    )
    steps = {"preSql": ["DELETE FROM @table"], "postSql": [damage]}
    result = sluice.run(table_job(sqlite, setting={"verify": True}, **steps))
    assert len(expect_found(result, DIFFERS, **found)) == 1
    assert result.report["error"].startswith("the target differs from the source")
    assert PRIVATE not in result.report["error"]
    stored = json.loads(sluice.call("status", result.report["run"], "--json").stdout)
    assert stored["verify"] == result.report["verify"]


def test_an_event_has_the_counts_and_no_data(sluice, kafka, database):
    job = copy_job(database, "words", clean=3, dirty=0, verify=True)
    writer = job["job"]["content"][0]["writer"]["parameter"]
    writer["postSql"] = ["UPDATE @table SET word = 'qzqzq' WHERE id = 2"]
    with contextlib.closing(Service(sluice, kafka)) as service:
        service.start()
        service.submit(job, "--id", "a", "--wait").finish().expect(DIFFERS)
        report = service.report("a")
        events = service.events()
    assert (report["status"], report["written"], report["verify"]["changed"]) == ("failed", 3, 1)
    assert [event["step"] for event in events if "step" in event][-3:] == [
        "post",
        "verify",
        "destroy",
    ]
    assert "qzqzq" not in json.dumps(events)
    assert "qzqzq" in sluice.call("status", "a").stdout


def test_a_staged_run_is_compared_after_its_swap(sluice, place):
    place.execute(
        """CREATE TABLE src (n INT); CREATE TABLE dst (n INT);
        INSERT INTO src VALUES (1), (2); INSERT INTO dst VALUES (7)"""
    )
    job = table_job(place, setting={"verify": True}, staged=True)
    expect_found(verify(sluice, job), DIFFERS, missing=2, extra=1)
    expect_found(sluice.run(job), 0, target=2)
    job = table_job(
        place, setting={"verify": True}, staged=True, postSql=["INSERT INTO dst VALUES (7)"]
    )
    run = sluice.run(job)
    expect_found(run, DIFFERS, extra=1)
    place.execute("DELETE FROM dst WHERE n = 7")
    expect_found(sluice.call("resume", run.report["run"], report=True), 0, target=2)


def test_resuming_a_run_that_differed_only_compares_again(sluice, database):
    job = copy_job(database, "words", clean=3, dirty=1, verify=True, errorLimit={"record": 1})
    writer = job["job"]["content"][0]["writer"]["parameter"]
    writer |= {"preSql": ["TRUNCATE @table"], "postSql": ["DELETE FROM @table WHERE id = 2"]}
    expect_found(sluice.run(job), DIFFERS, missing=2)
    expect_found(sluice.call("resume", "--last", report=True), DIFFERS, missing=2)
    database.execute("INSERT INTO words_copy VALUES (2, 'fits')")
    result = sluice.call("resume", "--last", report=True)
    expect_found(result.expect(written=3, dirty=1), 0, missing=1)
