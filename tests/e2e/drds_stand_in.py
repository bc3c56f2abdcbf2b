"""A stand-in for DRDS: a proxy that rewrites DRDS's own statements for the MySQL behind it."""

import ast
import contextlib
import re
import socket
import socketserver
import threading

from servers import HOST

COMMANDS_WITH_SQL = (b"\x03", b"\x16")  # COM_QUERY and COM_STMT_PREPARE
HINT = re.compile(r"/\*\+TDDL\((.*?)\)\*/")


class DrdsStandIn(socketserver.ThreadingTCPServer):
    """Serves `database`, where the table `T` of the group `G` is named `G__T`.

    `topology` gives each group's tables. `routed` records the group of each hint, and `statements`
    all SQL as it came.
    """

    daemon_threads = True

    def __init__(self, database, topology, obeys_hints=True):
        super().__init__((HOST, 0), Session)
        self.upstream = (HOST, database.server.port)
        self.topology = topology
        self.obeys_hints = obeys_hints
        self.routed = []
        self.statements = []
        # The proxy must be able to read the packets.
        self.url = (
            f"jdbc:mysql://{HOST}:{self.server_address[1]}/{database.name}"
            "?useSSL=false&allowPublicKeyRetrieval=true"
        )

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,)).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def rewrite(self, sql):
        self.statements.append(sql)
        if re.match(r"show topology\b", sql, re.IGNORECASE):
            return " UNION ALL ".join(
                f"SELECT 0 AS ID, '{group}' AS GROUP_NAME, '{table}' AS TABLE_NAME"
                for group, tables in self.topology.items()
                for table in tables
            )
        if sql.lower() == "set transaction policy 4":
            return "DO 0"
        if not (found := HINT.search(sql)):
            return sql
        hint = ast.literal_eval(found[1])
        self.routed.append(hint["dbid"])
        sql = sql.replace(found[0], "")
        if not self.obeys_hints:
            return sql
        union = " UNION ALL ".join(f"TABLE {hint['dbid']}__{table}" for table in hint["realtabs"])
        return re.sub(rf"(?i)\bfrom\s+`?{hint['vtab']}\b`?", f"FROM ({union}) {hint['vtab']}", sql)


class Session(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with socket.create_connection(self.server.upstream) as upstream:
            threading.Thread(target=self.relay_answers, args=(upstream,), daemon=True).start()
            with contextlib.suppress(OSError):
                self.relay_commands(upstream)
                upstream.shutdown(socket.SHUT_RDWR)

    def relay_commands(self, upstream):
        while header := self.rfile.read(4):
            body = self.rfile.read(int.from_bytes(header[:3], "little"))
            sequence = header[3:]
            if sequence == b"\0" and body[:1] in COMMANDS_WITH_SQL:
                body = body[:1] + self.server.rewrite(body[1:].decode("latin1")).encode("latin1")
            upstream.sendall(len(body).to_bytes(3, "little") + sequence + body)

    def relay_answers(self, upstream):
        with contextlib.suppress(OSError):
            while data := upstream.recv(65536):
                self.request.sendall(data)
            self.request.shutdown(socket.SHUT_RDWR)
