"""The history's SQLite file: where it is, its tables, and how it is opened.

The SQL suits SQLite 3.7.17, which old head nodes have. The journal is SQLite's default one, because a write-ahead log
does not work on a network file system, where home directories often are.
"""

import contextlib
import os
import sqlite3
from typing import Iterable, Iterator, List
from urllib.parse import quote

from .._errors import ReaperError

VERSION = 1
LOCK_WAIT = 30  # seconds
_APPLICATION = 0x52454150  # "REAP"
_SMALLEST = 512  # bytes; SQLite takes some shorter files for empty ones, and overwrites them
_SCHEMA = (
    """CREATE TABLE events (
        number INTEGER PRIMARY KEY AUTOINCREMENT, node TEXT NOT NULL, job_number TEXT NOT NULL,
        id TEXT NOT NULL, time REAL NOT NULL, kind TEXT NOT NULL, source TEXT NOT NULL, job TEXT NOT NULL,
        uid INTEGER, user TEXT NOT NULL, pid INTEGER, what TEXT NOT NULL, command TEXT NOT NULL,
        evidence TEXT NOT NULL, signal TEXT NOT NULL, detail TEXT NOT NULL, age REAL NOT NULL,
        cpu_seconds REAL NOT NULL, memory INTEGER NOT NULL, disk INTEGER NOT NULL, gpus TEXT NOT NULL,
        alias TEXT NOT NULL, UNIQUE (id, node))""",
    "CREATE INDEX by_time ON events (time)",
    *(
        f"CREATE INDEX by_{name} ON events ({name}, time)"
        for name in ("pid", "job_number", "alias", "user", "uid", "node")
    ),
    # How far each node's log has been collected.
    "CREATE TABLE positions (node TEXT PRIMARY KEY, position TEXT NOT NULL)",
    # For the metrics. They go on counting when old events are forgotten.
    "CREATE TABLE counts (kind TEXT, source TEXT, events INTEGER NOT NULL, PRIMARY KEY (kind, source))",
    # notice_queue.py has the rest.
    """CREATE TABLE troubles (
        endpoint TEXT, subject TEXT, cause TEXT NOT NULL, began REAL NOT NULL, seen REAL NOT NULL, ended REAL,
        told INTEGER NOT NULL DEFAULT 0, claimed_until REAL NOT NULL DEFAULT 0, PRIMARY KEY (subject, endpoint))""",
    """CREATE TABLE owners (
        endpoint TEXT, user TEXT, quiet_until REAL NOT NULL DEFAULT 0, PRIMARY KEY (endpoint, user))""",
    "CREATE TABLE untold (endpoint TEXT, user TEXT, event INTEGER, time REAL, PRIMARY KEY (endpoint, user, event))",
)
# Columns of events that a file may lack, with their types and their values in older rows. Older releases ignore them.
_ADDED = {
    "since_end": ("REAL", "NULL"),
    "gpus_used": ("INTEGER", "0"),
    "overruled": ("TEXT", "''"),
    "overruled_by": ("TEXT", "''"),
}


def selection(database: sqlite3.Connection, columns: Iterable[str]) -> str:
    """Return SQL for these columns of events. A reader changes no file, so it stands in for those that are missing."""
    missing = _missing(database)
    return ", ".join(_ADDED[name][1] if name in missing else name for name in columns)


def path_of(given: str) -> str:
    """A blank is the default, in the state directory of whoever calls this."""
    state = os.environ.get("XDG_STATE_HOME", "")
    default = os.path.join(state if os.path.isabs(state) else "~/.local/state", "hpcops-reaper", "history.db")
    path = os.path.expanduser(given or default)
    if not os.path.isabs(path):
        raise ReaperError(f"the history's path {path} is not absolute, and does not begin with a known home")
    return path


@contextlib.contextmanager
def writing(path: str) -> Iterator[sqlite3.Connection]:
    """All that the block writes is kept, or none of it. Writers take turns."""
    with _explained(path, "written"):
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        with contextlib.suppress(FileExistsError):  # command lines can hold secrets
            os.close(os.open(os.path.realpath(path), os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        with contextlib.closing(_connect(path)) as database:
            database.execute("PRAGMA secure_delete = ON")
            database.execute("BEGIN IMMEDIATE")
            if _is_new(database, path):
                _create(database)
            for name in _missing(database):
                database.execute("ALTER TABLE events ADD COLUMN {} {} DEFAULT {}".format(name, *_ADDED[name]))
            yield database
            database.execute("COMMIT")


@contextlib.contextmanager
def reading(path: str) -> Iterator[sqlite3.Connection]:
    """The block sees the history as it was at one moment. A file that is not there yet reads as an empty history."""
    with _explained(path, "read"):
        if _exists(path):
            with contextlib.closing(_connect(path)) as database:
                database.execute("BEGIN")
                if not _is_new(database, path):
                    yield database
                    return
        with contextlib.closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
            _create(database)
            yield database


def _missing(database: sqlite3.Connection) -> List[str]:
    present = {row[1] for row in database.execute("PRAGMA table_info(events)")}
    return [name for name in _ADDED if name not in present]


def _exists(path: str) -> bool:
    """Unlike os.path.exists, this does not take a closed directory for an empty one."""
    try:
        os.stat(path)
    except FileNotFoundError:
        return False
    return True


def _connect(path: str) -> sqlite3.Connection:
    if not os.path.isfile(path):
        raise ReaperError(f"the history {path} is not a file")
    if 0 < os.path.getsize(path) < _SMALLEST:
        raise sqlite3.DatabaseError("file is not a database")
    # Even a reader may have to undo the work of a writer that was killed.
    return sqlite3.connect(f"file:{quote(path)}?mode=rw", timeout=LOCK_WAIT, isolation_level=None, uri=True)


def _is_new(database: sqlite3.Connection, path: str) -> bool:
    (tables,) = database.execute("SELECT count(*) FROM sqlite_master").fetchone()
    (application,) = database.execute("PRAGMA application_id").fetchone()
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if not (tables or application or version):
        return True
    if application != _APPLICATION:
        raise ReaperError(f"{path} is another program's database, and was left as it is; set reaper_history")
    if version > VERSION:
        raise ReaperError(f"the history {path} is from a newer release, and was left as it is; upgrade the collection")
    return False


def _create(database: sqlite3.Connection) -> None:
    for statement in (*_SCHEMA, f"PRAGMA application_id = {_APPLICATION}", f"PRAGMA user_version = {VERSION}"):
        database.execute(statement)


@contextlib.contextmanager
def _explained(path: str, verb: str) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise ReaperError(f"the history {path} cannot be {verb}: {cause}") from error
    except sqlite3.DatabaseError as error:
        raise ReaperError(
            f"the history {path} is damaged ({error}), and was left as it is; move it away to start a new one"
        ) from error
