"""Starts Kafka, MySQL and Prometheus, sends a copy job to the service, and shows what follows."""

import contextlib
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from confluent_kafka import Consumer
from servers import HOST, PASSWORD, USER, Kafka, MySql, Prometheus, free_port

SLUICE = Path(__file__).resolve().parents[1] / "build/release/sluice"
ROWS = 500_000
DIRTY_EVERY = 100_000
PATIENCE_SECONDS = 120
RUN = "demo"
QUERIES = [
    'sluice_records_read_total{job_name="orders"}',
    'sluice_records_written_total{job_name="orders"}',
    'sluice_records_dirty_total{job_name="orders"}',
    'sluice_bytes_read_total{job_name="orders"}',
    'max_over_time(irate(sluice_records_written_total{job_name="orders"}[5s])[1m:1s])',
]


def heading(text: str) -> None:
    print(f"\n== {text}", flush=True)


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.1)


def make_tables(mysql: MySql) -> None:
    """The target's `note` is too short for a few of the source's rows."""
    columns = "id INT PRIMARY KEY, amount DECIMAL(10, 2), placed DATETIME, note VARCHAR"
    with mysql.connect() as connection, connection.cursor() as cursor:
        cursor.execute("CREATE DATABASE shop CHARACTER SET utf8mb4")
        cursor.execute(f"CREATE TABLE shop.orders ({columns}(100))")
        cursor.execute(f"CREATE TABLE shop.orders_copy ({columns}(20))")
        cursor.execute(f"SET cte_max_recursion_depth = {ROWS}")
        cursor.execute(
            f"""INSERT INTO shop.orders
            WITH RECURSIVE ids (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids LIMIT {ROWS})
            SELECT id, id % 9000 / 100, '2024-05-01' + INTERVAL id SECOND,
                   IF(id % {DIRTY_EVERY}, CONCAT('order ', id), 'a note too long for the target')
            FROM ids"""
        )


def job_text(mysql: MySql) -> str:
    url = mysql.jdbc_url("shop")
    common = {"username": USER, "password": PASSWORD, "column": ["*"]}
    source = {"splitPk": "id", "connection": [{"jdbcUrl": [url], "table": ["orders"]}]}
    target = {"connection": [{"jdbcUrl": url, "table": ["orders_copy"]}]}
    content = {
        "reader": {"name": "mysqlreader", "parameter": common | source},
        "writer": {"name": "mysqlwriter", "parameter": common | target},
    }
    # Throttled, so that several scrapes see the job running.
    setting = {"speed": {"channel": 2, "record": 100_000}, "errorLimit": {"record": 10}}
    return json.dumps({"name": "orders", "job": {"setting": setting, "content": [content]}})


@contextlib.contextmanager
def service(listen: str, environment: Mapping[str, str]) -> Iterator[None]:
    with subprocess.Popen([SLUICE, "serve", "--listen", listen], env=environment) as process:
        try:
            yield
        finally:
            process.terminate()


def show_events(kafka: Kafka) -> None:
    """Prints the events topic up to the first report."""
    settings = {"bootstrap.servers": kafka.brokers(), "auto.offset.reset": "earliest"}
    with contextlib.closing(Consumer(settings | {"group.id": "demo"})) as consumer:
        consumer.subscribe(["sluice.events"])
        while message := consumer.poll(PATIENCE_SECONDS):
            event = json.loads(message.value() or b"")
            print(json.dumps({k: v for k, v in event.items() if k not in ("hash", "origin", "id")}))
            if "status" in event:
                return
    raise TimeoutError("gave up waiting for the report")


def main() -> None:
    listen = f"{HOST}:{free_port()}"
    heading("Starting Kafka, MySQL and Prometheus")
    with (
        tempfile.TemporaryDirectory() as folder,
        Kafka() as kafka,
        MySql() as mysql,
        Prometheus(listen) as prometheus,
    ):
        make_tables(mysql)
        job = Path(folder) / "orders.json"
        job.write_text(job_text(mysql))
        environment = {k: v for k, v in os.environ.items() if not k.startswith("SLUICE_")}
        environment |= {"SLUICE_STATE": f"{folder}/state", "SLUICE_BROKERS": kafka.brokers()}

        heading("sluice serve")
        with service(listen, environment):
            wait_until(lambda: prometheus.query("up == 1"), "the first scrape")
            heading(f"sluice submit {job.name} --id {RUN} --wait")
            subprocess.run(
                [SLUICE, "submit", job, "--id", RUN, "--wait"], env=environment, check=True
            )

            heading("The topic sluice.events")
            show_events(kafka)

            heading(f"sluice status {RUN}")
            subprocess.run([SLUICE, "status", RUN], env=environment, check=True)

            heading("Prometheus")
            wait_until(lambda: prometheus.query('sluice_runs{state="succeeded"} > 0'), "a scrape")
            for query in QUERIES:
                [sample] = prometheus.query(query)
                print(f"{float(sample['value'][1]):>12,.0f}  {query}")
            heading("Stopping")


if __name__ == "__main__":
    main()
