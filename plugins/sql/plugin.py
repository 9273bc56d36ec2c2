"""Read-only SQL on a SQLite file in a granted folder."""

import math
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from toolcell_sdk import ToolError, setting, tool

READING = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}
# Strings, quoted names and comments are matched so that digits in them are passed over.
TOKEN = re.compile(
    r"""'[^']*'|"[^"]*"|`[^`]*`|\[[^]]*]|--[^\n]*|/\*.*?\*/|(?P<word>-?[\w.]+)""", re.DOTALL
)


@dataclass
class Rows:
    columns: list[str]
    rows: list[list[Any]]
    truncated: bool


@tool(effect="read-only", examples=[{"sql": "SELECT count(*) FROM products"}])
def run_sql_query(
    sql: str, max_rows: Annotated[int, {"minimum": 1, "maximum": 1000}] = 100
) -> Rows:
    """Runs one SELECT on the SQLite database. Look at get_database_schema first.

    Args:
        sql: The statement, in SQLite's dialect.
        max_rows: The most rows to return.
    """
    check_integers(sql)
    with database() as connection:
        cursor = connection.execute(sql)
        if cursor.description is None:
            raise ToolError("invalid_sql", "send one SELECT statement", retryable=True)
        rows = cursor.fetchmany(max_rows + 1)
        shown = [[as_json(value) for value in row] for row in rows[:max_rows]]
        return Rows([column[0] for column in cursor.description], shown, len(rows) > max_rows)


@tool(effect="read-only")
def get_database_schema() -> str:
    """Shows the database's tables and views, with their columns, as CREATE statements."""
    with database() as connection:
        statements = connection.execute(
            "SELECT sql FROM sqlite_master"
            " WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY name"
        )
        return "\n".join(f"{sql};" for (sql,) in statements) or "The database has no tables."


def check_integers(sql: str) -> None:
    """SQLite rounds an integer past 64 bits, and would then find the wrong rows or none."""
    for token in TOKEN.finditer(sql):
        word = token["word"] or ""
        if word.removeprefix("-").isdecimal() and not -(2**63) <= int(word) < 2**63:
            message = (
                f"SQLite would round {word}, which is past 64 bits; put it in quotes if it is"
                f" stored as text, or write {word}.0 if rounding is fine"
            )
            raise ToolError("invalid_sql", message, retryable=True)


@contextmanager
def database() -> Iterator[sqlite3.Connection]:
    path = Path(setting("DATABASE", "/data/shop.db"))
    if not path.is_file():
        raise ToolError("database_not_found", f"there is no database at {path}")
    # WASI has no locks, so the file is read as it lies, and a writer is looked for around that.
    before = stamp(path)
    try:
        with closing(
            sqlite3.connect(f"file:{quote(str(path))}?mode=ro&immutable=1", uri=True)
        ) as connection:
            connection.execute("PRAGMA temp_store = MEMORY")
            connection.text_factory = lambda text: text.decode(errors="replace")
            connection.set_authorizer(authorize)
            yield connection
    except sqlite3.Error as error:
        raise explain(error) from None
    if stamp(path) != before:
        raise busy()


def authorize(action: int, table: str | None, *_: str | None) -> int:
    # SQLite asks this for itself, to set up functions such as json_each. The file cannot change.
    is_internal = action == sqlite3.SQLITE_UPDATE and table == "sqlite_master"
    return sqlite3.SQLITE_OK if action in READING or is_internal else sqlite3.SQLITE_DENY


def stamp(path: Path) -> tuple[int, int]:
    if (log := Path(f"{path}-wal")).exists() and log.stat().st_size:
        raise busy()
    # A finished journal may be left in place, with its header zeroed.
    if (journal := Path(f"{path}-journal")).exists():
        with journal.open("rb") as file:
            if any(file.read(8)):
                raise busy()
    return path.stat().st_mtime_ns, path.stat().st_size


def busy() -> ToolError:
    message = "another program is writing to the database, or has it open in WAL mode"
    return ToolError("database_busy", message, retryable=True)


def explain(error: sqlite3.Error) -> ToolError:
    match getattr(error, "sqlite_errorcode", None):
        case sqlite3.SQLITE_AUTH | sqlite3.SQLITE_READONLY:
            return ToolError("read_only", "only SELECT statements are allowed")
        case sqlite3.SQLITE_NOTADB | sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_CANTOPEN:
            return ToolError("bad_database", str(error))
        case _:
            return ToolError("invalid_sql", str(error), retryable=True)


def as_json(value: Any) -> Any:
    if isinstance(value, bytes):
        return f"[{len(value)} bytes]"
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
