"""A stand-in for DRDS: a proxy that rewrites DRDS's own statements for the MySQL behind it."""

import ast
import re

from proxy import Proxy

HINT = re.compile(r"/\*\+TDDL\((.*?)\)\*/")


class DrdsStandIn(Proxy):
    """Serves `database`, where the table `T` of the group `G` is named `G__T`.

    `topology` gives each group's tables. `routed` records the group of each hint.
    """

    def __init__(self, database, topology, obeys_hints=True):
        super().__init__(database)
        self.topology = topology
        self.obeys_hints = obeys_hints
        self.routed = []

    def rewrite(self, sql):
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
