"""Times jobs through `sluice serve`: from the Kafka message to the run's last event."""

import contextlib
import json
import os
import re
import subprocess
import time
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic
from servers import HOST, Kafka, free_port

from bench.measure import CopyFailed, Cost

JOBS = "sluice.jobs"
EVENTS = "sluice.events"
# Once this has run, the service has joined its consumer group.
WARM_UP_JOB = {
    "job": {
        "setting": {"speed": {"channel": 1}},
        "content": [
            {
                "reader": {
                    "name": "streamreader",
                    "parameter": {"sliceRecordCount": 1, "column": [{"value": "ready"}]},
                },
                "writer": {"name": "streamwriter", "parameter": {"print": False}},
            }
        ],
    }
}


class Service:
    def __init__(self, process: subprocess.Popen[bytes], log: Path, brokers: str) -> None:
        self._process = process
        self._log = log
        self._producer = Producer({"bootstrap.servers": brokers, "linger.ms": 0})
        self._events = Consumer({"bootstrap.servers": brokers, "group.id": uuid.uuid4().hex})
        self._events.assign([TopicPartition(EVENTS, 0, OFFSET_BEGINNING)])

    def run(self, job: bytes) -> Cost:
        """The peak is the service's since it started."""
        wall, cpu = time.perf_counter(), self._cpu_seconds()
        self._producer.produce(JOBS, job)
        self._await_report()
        wall, cpu = time.perf_counter() - wall, self._cpu_seconds() - cpu
        [peak] = re.findall(r"VmHWM:\s*(\d+)", self._proc("status"))
        return Cost(wall, cpu, int(peak) / 1024)

    def close(self) -> None:
        self._producer.close()
        self._events.close()

    def _await_report(self) -> None:
        while self._process.poll() is None:
            message = self._events.poll(1)
            if message is None or message.error():
                continue
            event = json.loads(message.value() or b"")
            if event.get("status") == "succeeded":
                return
            if "status" in event:
                raise CopyFailed(event)
        raise CopyFailed(self._log.read_text())

    def _cpu_seconds(self) -> float:
        user, system = self._proc("stat").rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def _proc(self, name: str) -> str:
        return Path(f"/proc/{self._process.pid}/{name}").read_text()


@contextlib.contextmanager
def serving(program: Path, environment: Mapping[str, str]) -> Iterator[Service]:
    """A new broker and a new service, ready for a job."""
    with Kafka() as kafka, contextlib.ExitStack() as stack:
        admin = AdminClient({"bootstrap.servers": kafka.brokers()})
        for created in admin.create_topics([NewTopic(JOBS, 1), NewTopic(EVENTS, 1)]).values():
            created.result()
        del admin  # It would complain when the broker stops.
        log = kafka.folder / "sluice.log"
        process = subprocess.Popen(
            [program, "serve", "--brokers", kafka.brokers(), "--listen", f"{HOST}:{free_port()}"],
            stdout=stack.enter_context(log.open("wb")),
            stderr=subprocess.STDOUT,
            env={**os.environ, **environment},
        )
        stack.callback(process.wait)
        stack.callback(process.kill)
        service = stack.enter_context(contextlib.closing(Service(process, log, kafka.brokers())))
        service.run(json.dumps(WARM_UP_JOB).encode())
        yield service
