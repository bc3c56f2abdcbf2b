"""The shapes of table that the benchmark copies. Values are SQL over the row number, `n`."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    value: str

    @property
    def is_number(self) -> bool:
        return self.type.startswith(("BIGINT", "INT", "DECIMAL", "DOUBLE"))


@dataclass(frozen=True)
class Shape:
    """The first column is the primary key."""

    columns: tuple[Column, ...]

    @property
    def key(self) -> str:
        return self.columns[0].name

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def definition(self) -> str:
        columns = ", ".join(f"{column.name} {column.type}" for column in self.columns)
        return f"({columns}, PRIMARY KEY ({self.key}))"

    def with_key(self, type: str, value: str) -> "Shape":
        return Shape((replace(self.columns[0], type=type, value=value), *self.columns[1:]))


KEY = Column("id", "BIGINT", "n")

# About 130 bytes a row. One row in a hundred has no quantity and a longer token, so that a
# stricter target finds it dirty.
ODD_ROWS = "id % 100 = 0"
ORDERS = Shape(
    (
        KEY,
        Column("customer", "INT NOT NULL", "CRC32(n) % 1000000"),
        Column("quantity", "INT NOT NULL", "n % 100"),
        Column("price", "DECIMAL(12,2) NOT NULL", "CRC32(-n) % 10000000 / 100"),
        Column("weight", "DOUBLE NOT NULL", "CRC32(n) / 7e3"),
        Column("due", "DATE NOT NULL", "'2020-01-01' + INTERVAL n % 2000 DAY"),
        Column("placed", "DATETIME NOT NULL", "'2020-01-01' + INTERVAL n * 7 SECOND"),
        Column("status", "VARCHAR(16) NOT NULL", "ELT(n % 3 + 1, 'new', 'paid', 'shipped')"),
        Column("token", "VARCHAR(40) NOT NULL", "CONCAT(MD5(n), IF(n % 100, '', '+'))"),
        Column(
            "note", "VARCHAR(100)", "IF(n % 5, CONCAT(IF(n % 2, '订单备注', 'note '), n), NULL)"
        ),
    )
)

STRING_KEYS = ORDERS.with_key("CHAR(32)", "MD5(n)")

# Nine rows in ten lie in a tiny part of the key's range.
SKEWED = ORDERS.with_key("BIGINT", "IF(n % 10, n, n * 1000000000)")

WIDE = Shape(
    (KEY, *(replace(c, name=f"c{i}") for i, c in enumerate((ORDERS.columns[1:] * 23)[:199])))
)

LARGE_VALUES = Shape(
    (
        KEY,
        Column("body", "MEDIUMTEXT", "REPEAT(MD5(n), 2048)"),
        Column("image", "MEDIUMBLOB", "REPEAT(UNHEX(SHA2(n, 512)), 1024)"),
    )
)
