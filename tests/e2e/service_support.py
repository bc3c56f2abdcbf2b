"""A service under test, with topics of its own, seen through an independent Kafka client."""

import http.client
import json
import uuid

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from servers import HOST, PASSWORD, free_port
from support import PATIENCE, wait_for


class Service:
    def __init__(self, sluice, kafka):
        self.sluice = sluice
        self.kafka = kafka
        self.group = uuid.uuid4().hex
        self.topics = {role: f"{self.group}.{role}" for role in ("jobs", "events", "dead")}
        self.port = free_port()
        self.config = sluice.folder / "sluice.json"
        self.process = None
        client = {
            "bootstrap.servers": kafka.brokers(),
            "reconnect.backoff.max.ms": 500,
            "log_level": 0,
        }
        self.admin = AdminClient(client)
        self._producer = Producer(client | {"message.max.bytes": 3_000_000})
        self._consumer = Consumer(
            client | {"group.id": self.group, "enable.auto.commit": False, "fetch.wait.max.ms": 20}
        )
        self._received = {topic: [] for topic in self.topics.values()}
        self.configure()

    def configure(self, kafka=None, topics=None, **settings):
        connection = {
            "brokers": [self.kafka.brokers()],
            "group": self.group,
            "topics": self.topics | (topics or {}),
        }
        base = {"listen": f"{HOST}:{self.port}", "kafka": connection | (kafka or {})}
        self.config.write_text(json.dumps(base | settings))

    def launch(self, **options):
        self.process = self.sluice.start("serve", "--config", self.config, **options)

    def start(self, **options):
        self.launch(**options)
        self.await_readiness(200)

    def await_readiness(self, status):
        def reached():
            assert self.process.poll() is None, self.process.output()
            return self.get("/readyz")[0] == status

        wait_for(reached, f"/readyz to answer {status}")

    def await_log(self, text):
        wait_for(lambda: text in self.process.output(), f"`{text}` in the log")

    def stop(self):
        self.process.terminate()
        return self.process.finish().expect(0)

    def get(self, path):
        connection = http.client.HTTPConnection(HOST, self.port, timeout=PATIENCE)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        except ConnectionError:
            return None, ""
        finally:
            connection.close()

    def metric(self, series):
        lines = self.get("/metrics")[1].splitlines()
        return float(dict(line.rsplit(" ", 1) for line in lines).get(series, 0))

    def await_metric(self, series, value):
        wait_for(lambda: self.metric(series) == value, f"{series} to be {value}")

    def send(self, job, key=None, **envelope):
        """Produces a job given as a dict, or any other body as it is."""
        body = json.dumps(job | envelope) if isinstance(job, dict) else job
        self._producer.produce(self.topics["jobs"], body, key)
        assert self._producer.flush(PATIENCE) == 0

    def submit(self, job, *arguments, **options):
        path = self.sluice.job_file(job)
        return self.sluice.start("submit", path, "--config", self.config, *arguments, **options)

    def committed_offset(self):
        return self._consumer.committed([TopicPartition(self.topics["jobs"], 0)], PATIENCE)[
            0
        ].offset

    def events(self, **fields):
        return [event for event in self._read("events") if fields.items() <= event.items()]

    def dead_letters(self, count):
        wait_for(lambda: len(self._read("dead")) >= count, f"{count} dead letters")
        return self._read("dead")

    def reports(self, count, **fields):
        """Waits for `count` final events, and returns all that have come."""

        def found():
            return [event for event in self.events(**fields) if "status" in event]

        wait_for(lambda: len(found()) >= count, f"{count} final events with {fields}")
        return found()

    def report(self, run):
        [report] = self.reports(1, run=run)
        return report

    def close(self):
        self._consumer.close()

    def _read(self, role):
        if not self._consumer.assignment():
            outputs = [self.topics["events"], self.topics["dead"]]
            self._consumer.assign([TopicPartition(name, 0, OFFSET_BEGINNING) for name in outputs])
        for message in self._consumer.consume(1000, 0):
            if not message.error():
                assert PASSWORD.encode() not in message.value()
                body = json.loads(message.value())
                assert message.key().decode() == body["run"]
                self._received[message.topic()].append(body)
        return self._received[self.topics[role]]
