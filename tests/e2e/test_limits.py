"""Jobs at and past the stated limits, and others too large to spell out as cases."""

import json
import re

import pytest
from support import make_job

JOB_BYTES = 1 << 20
NESTING = 32


def stream_job(channel=1, rows=1, value="a", **writer):
    reader = {"sliceRecordCount": rows, "column": [{"value": value}]}
    return make_job(
        {"name": "streamreader", "parameter": reader},
        {"name": "streamwriter", "parameter": writer},
        channel,
    )


def test_job_size(sluice):
    text = json.dumps(stream_job())
    sluice.run(text.ljust(JOB_BYTES)).expect(written=1)
    assert str(JOB_BYTES) in sluice.run(text.ljust(JOB_BYTES + 1)).expect(2).output


def test_nesting(sluice):
    def nested(depth):
        lists = depth - 1  # The root object is a level too.
        return json.dumps(stream_job() | {"entry": "@"}).replace('"@"', "[" * lists + "]" * lists)

    sluice.run(nested(NESTING)).expect(written=1)
    for depth in (NESTING + 1, 400_000):
        assert re.search(rf"\b{NESTING}\b", sluice.run(nested(depth)).expect(2).report["error"])


@pytest.mark.parametrize("text", [b"", b"[]", b"{}", b'{"job": 1}', b'{"job": "\xff', b"\0" * 99])
def test_file_that_is_no_job(sluice, text):
    assert "job1.json" in sluice.run(text).expect(2).output


def test_most_channels(sluice):
    sluice.run(stream_job(channel=256, print=False)).expect(written=256)


def test_table_range_of_absurd_size(sluice, sqlite):
    job = make_job(sqlite.reader("t_[0-99999999999]"), sqlite.writer("dst"))
    assert "connection[0].table" in sluice.run(job).expect(2).output


def test_channels_write_whole_lines_over_an_old_file(sluice):
    file = sluice.folder / "rows.txt"
    file.write_text("yesterday\n")
    line = "x" * 999
    job = stream_job(4, 5000, line, path=str(file.parent), fileName=file.name)
    sluice.run(job).expect(written=20000)
    lines = file.read_text().splitlines()
    assert (len(lines), set(lines)) == (20000, {line})


def test_every_channel_count_copies_each_key_once(sluice, mariadb, new_database):
    database = new_database(mariadb)  # Without TLS, its many connections are cheap.
    database.execute(
        "CREATE TABLE src (id INT PRIMARY KEY) SELECT n AS id FROM shared.numbers WHERE n <= 23;"
        "CREATE TABLE dst (id INT)"
    )
    writer = database.writer("dst", preSql=["DELETE FROM dst"])
    for channel in range(2, 31):
        sluice.run(make_job(database.reader("src", splitPk="id"), writer, channel)).expect()
        assert database.dump("dst") == database.dump("src"), channel


def test_thousand_columns(sluice, each_database):
    database = each_database
    columns = ", ".join(f"n + {index} AS c{index}" for index in range(1000))
    types = ", ".join(f"c{index} INT" for index in range(1000))
    database.execute(
        f"CREATE TABLE src ({types}) SELECT {columns} FROM shared.numbers WHERE n <= 200;"
        "CREATE TABLE dst LIKE src"
    )
    sluice.run(make_job(database.reader("src"), database.writer("dst"))).expect(written=200)
    assert database.dump("dst") == database.dump("src")


def test_row_past_the_packet_limit_of_the_target_is_dirty(
    sluice, mysql, mysql_no_infile, new_database
):
    source, target = new_database(mysql), new_database(mysql_no_infile)
    target.execute("CREATE TABLE dst (id INT, s LONGTEXT)")
    query = "SELECT n, REPEAT('x', IF(n = 2, 2000000, 1)) FROM shared.numbers WHERE n <= 3"
    job = make_job(source.query_reader(query), target.writer("dst"), errorLimit={"record": 1})
    with target.server_setting("max_allowed_packet", 1 << 20):
        sluice.run(job).expect(written=2, dirty=1)
    assert target.lines("SELECT * FROM dst ORDER BY id") == ["1|x", "3|x"]


def test_value_larger_than_one_packet(sluice, each_database):
    database = each_database
    with database.server_setting("max_allowed_packet", 64 << 20):
        database.execute("CREATE TABLE dst (v LONGBLOB, digest CHAR(32))")
        query = "SELECT v, MD5(v) FROM (SELECT REPEAT(X'00FF5C0A', 5000000) v) t"
        sluice.run(make_job(database.query_reader(query), database.writer("dst"))).expect()
    assert database.lines("SELECT LENGTH(v), MD5(v) = digest FROM dst") == ["20000000|1"]
