"""Jobs for the tests of the command line and the service."""

from servers import PASSWORD
from support import make_job, wait_for

# Stands for a row's data, which its job's owner may see and the readers of a topic may not.
PRIVATE = "private-value"


def stream_reader(rows):
    columns = [{"type": "long", "value": "7"}, {"type": "string", "value": "seven"}]
    return {"name": "streamreader", "parameter": {"sliceRecordCount": rows, "column": columns}}


def stream_job(rows=3, show=False, **setting):
    writer = {"name": "streamwriter", "parameter": {"print": show}}
    return make_job(stream_reader(rows), writer, **setting)


def endless_job():
    """Makes steady progress for hours."""
    return stream_job(10**7, speed={"channel": 1, "record": 1000})


def append_job(database, rows=1, **writer):
    """Adds rows to the table `log`, which has no key and so shows a job that ran twice."""
    database.execute("CREATE TABLE IF NOT EXISTS log (n INT, word VARCHAR(9))")
    return make_job(stream_reader(rows), database.writer("log", **writer))


def copy_job(database, name, clean, dirty, **setting):
    """Copies a MySQL table, `dirty` of whose rows are too long for the target."""
    database.execute(
        f"""CREATE TABLE {name} (id INT PRIMARY KEY, word VARCHAR(20));
        CREATE TABLE {name}_copy (id INT PRIMARY KEY, word VARCHAR(5));
        SET cte_max_recursion_depth = {clean + dirty};
        INSERT INTO {name}
        WITH RECURSIVE ids (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids LIMIT {clean + dirty})
        SELECT id, IF(id <= {dirty}, '{PRIVATE}', 'fits') FROM ids"""
    )
    return make_job(database.reader(name), database.writer(f"{name}_copy"), **setting)


class Gate:
    """A MySQL lock that holds jobs inside a query until it is opened."""

    def __init__(self, database):
        self._database = database
        self._take = f"DO GET_LOCK('{database.name}', 600)"
        self._release = f"DO RELEASE_LOCK('{database.name}')"
        self.statements = [self._take, self._release]
        database.execute(self._take)

    def job(self, rows=1, step="preSql"):
        return append_job(self._database, rows, **{step: self.statements})

    def waiting(self):
        return self._database.value(
            "SELECT COUNT(*) FROM information_schema.processlist"
            f" WHERE db = '{self._database.name}' AND state = 'User lock'"
        )

    def await_jobs(self, count):
        wait_for(lambda: self.waiting() == count, f"{count} jobs at the gate")

    def open(self):
        self._database.execute(self._release)


def assert_no_password_under(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert files
    assert [path for path in files if PASSWORD.encode() in path.read_bytes()] == []
