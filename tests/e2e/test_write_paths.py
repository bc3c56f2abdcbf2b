"""Seeded rows with every kind of fault, against a model of writing them one at a time."""

import random
import re

import pytest
from support import make_job

ROWS = 1500


def make_rows(seed, fault_rate, unencodable):
    chance = random.Random(seed)

    def sometimes(bad, good):
        return bad if chance.random() < fault_rate else good

    texts = ["", "a\tb", "x\\", "it's", "\\N", "é\n"]
    return [
        (
            position,
            sometimes(chance.randint(1, position), position),
            sometimes(-1, chance.randint(0, 99)),
            sometimes(2, 1),
            sometimes(
                chance.choice(["too long", "汉"] if unencodable else ["too long"]),
                chance.choice(texts),
            ),
        )
        for position in range(1, ROWS + 1)
    ]


def model(rows, mode, foreign_keys):
    table, dirty, skipped = {}, set(), 0
    for position, key, amount, parent, text in rows:
        # The server looks for the key before it looks for the parent.
        orphan = foreign_keys and parent != 1
        if amount < 0 or text in ("too long", "汉"):
            dirty.add(position)
        elif key in table and mode == "insert ignore":
            skipped += 1
        elif orphan or (key in table and mode == "insert"):
            dirty.add(position)
        else:
            table[key] = (key, amount, parent, text)
    return sorted(table.values()), dirty, skipped


@pytest.mark.parametrize("engine", ["InnoDB", "MyISAM"])
@pytest.mark.parametrize("mode", ["insert", "insert ignore", "replace", "update"])
def test_each_path_gives_the_rows_of_the_model(sluice, each_database, mode, engine):
    database = each_database
    database.execute(
        "CREATE TABLE src (position INT PRIMARY KEY, id INT, amount INT, parent INT, s TEXT);"
        "CREATE TABLE parents (id INT PRIMARY KEY) SELECT 1 AS id;"
        "CREATE TABLE dst (id INT PRIMARY KEY, amount INT CHECK (amount >= 0), parent INT,"
        " s VARCHAR(4) CHARSET latin1, FOREIGN KEY (parent) REFERENCES parents (id))"
        f" ENGINE {engine}"
    )
    for seed, (fault_rate, unencodable) in enumerate([(0.002, 0), (0.02, 0), (0.02, 1), (0.3, 1)]):
        rows = make_rows(seed, fault_rate, unencodable)
        database.execute("DELETE FROM src; DELETE FROM dst")
        with database.server.connect(database.name) as connection, connection.cursor() as cursor:
            cursor.executemany("INSERT INTO src VALUES (%s, %s, %s, %s, %s)", rows)
        job = make_job(
            database.query_reader("SELECT id, amount, parent, s FROM src ORDER BY position"),
            database.writer("dst", writeMode=mode, batchSize=400),
            errorLimit={"record": ROWS},
        )
        job["core"] = {"statistics": {"collector": {"plugin": {"maxDirtyNumber": -1}}}}
        table, dirty, skipped = model(rows, mode, foreign_keys=engine == "InnoDB")
        result = sluice.run(job).expect(read=ROWS, dirty=len(dirty), skipped=skipped)
        assert database.rows("SELECT * FROM dst ORDER BY id") == table
        assert set(map(int, re.findall(r"dirty row (\d+) of", result.output))) == dirty
