"""Parses files in a child process, under a memory limit and a timeout.

Except for a well-formed CSV, a file's size does not bound its cost: a workbook of 5 KB can ask for 500 GB. The parent
watches the child's resident memory, since macOS enforces no rlimit on it and Linux counts address space.
"""

import atexit
import io
import pickle
import resource
import selectors
import signal
import socket
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import IO, Any

import polars as pl
import psutil

from forecourt.errors import ForecourtError, Invalid, TooLarge, Unavailable
from forecourt.tabular.archives import check_size, plain_text
from forecourt.tabular.delimited import read_well_formed
from forecourt.tabular.grids import Grid
from forecourt.tabular.table import MIB, Table, Wanted

MAX_READERS = 2
BASE_MEMORY = 512 * MIB
MEMORY_PER_BYTE = 8
BASE_SECONDS = 60
_MAX_IDLE_MEMORY = 200 * MIB
_POLL_SECONDS = 0.02
_ROWS_PER_MESSAGE = 10_000

_CHILD = f"from {__name__} import serve; serve()"

_Parsed = Table | list[Grid]

_slots = threading.BoundedSemaphore(MAX_READERS)
_idle: list["_Reader"] = []
_idle_lock = threading.Lock()


def read_table(content: bytes | IO[bytes], wanted: Callable[[str], bool], max_bytes: int) -> Table:
    """Read a file of any format. This blocks, so call it in a thread.

    `wanted` picks the columns to keep by their `plain` names, and so finds the header. The memory limit and the
    timeout grow with `max_bytes`. An open file is closed once it has been read, which frees its memory.
    """
    with io.BytesIO(content) if isinstance(content, bytes) else content as file:
        check_size(file.seek(0, io.SEEK_END), max_bytes)
        with _slots:
            table = _read_here(file, wanted) or _read_in_child(file, wanted, max_bytes, as_grids=False)
    assert isinstance(table, Table)
    table.cells = table.cells.rechunk()  # Only now, when the child has given up its memory.
    return table


def read_grids(content: bytes, wanted: Callable[[str], bool], max_bytes: int) -> list[Grid]:
    """Read every cell of a workbook or CSV, under the limits of `read_table`. `wanted` finds a CSV's separator."""
    check_size(len(content), max_bytes)
    with _slots:
        grids = _read_in_child(io.BytesIO(content), wanted, max_bytes, as_grids=True)
    assert isinstance(grids, list)
    return grids


def _read_here(file: IO[bytes], wanted: Callable[[str], bool]) -> Table | None:
    """Read a well-formed CSV, for which the way to a child and back would cost more than the parsing."""
    file.seek(0)
    text = plain_text(file.read())
    return read_well_formed(text, lambda names: set(filter(wanted, names))) if text else None


def _read_in_child(
    file: IO[bytes], wanted: Callable[[str], bool], max_bytes: int, *, as_grids: bool
) -> _Parsed:
    file.seek(0)
    reader = _idle_reader() or _Reader()
    try:
        result = reader.read(file, wanted, max_bytes, as_grids)
    except BaseException:
        reader.close()
        raise
    # A child is kept so that small files are quick, unless it would sit on a large file's memory.
    if reader.memory() < _MAX_IDLE_MEMORY:
        _idle.append(reader)
    else:
        reader.close()
    if isinstance(result, Exception):
        raise result
    return result


def _idle_reader() -> "_Reader | None":
    with _idle_lock:
        while _idle:
            if (reader := _idle.pop()).process.poll() is None:
                return reader
            reader.close()
    return None


@atexit.register
def _close_idle_readers() -> None:
    while reader := _idle_reader():
        reader.close()


class _Channel:
    """Length-prefixed messages. Each takes one system call, so a busy event loop's GIL does not slow a large one."""

    def __init__(self, end: socket.socket) -> None:
        self.socket = end

    def send_bytes(self, data: bytes | memoryview) -> None:
        self.socket.sendall(len(data).to_bytes(8))
        self.socket.sendall(data)

    def receive_bytes(self) -> bytes:
        return self._exactly(int.from_bytes(self._exactly(8)))

    def send(self, value: object) -> None:
        self.send_bytes(pickle.dumps(value))

    def receive(self) -> Any:
        return pickle.loads(self.receive_bytes())

    def send_frame(self, frame: pl.DataFrame) -> None:
        """Send it in parts, so that neither side holds a second copy of it. An empty message ends them."""
        for start in range(0, max(len(frame), 1), _ROWS_PER_MESSAGE):
            frame.slice(start, _ROWS_PER_MESSAGE).write_ipc(part := io.BytesIO())
            self.send_bytes(part.getbuffer())
        self.send_bytes(b"")

    def receive_frame(self) -> pl.DataFrame:
        return pl.concat(map(pl.read_ipc, iter(self.receive_bytes, b"")))

    def _exactly(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (more := self.socket.recv(size - len(data), socket.MSG_WAITALL)):
                raise ConnectionResetError
            data += more
        return data


class _Reader:
    """The parent's handle on one child."""

    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", _CHILD],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
        self._channel = _Channel(ours)

    def read(
        self, file: IO[bytes], wanted: Callable[[str], bool], max_bytes: int, as_grids: bool
    ) -> _Parsed | Exception:
        """Return the table or the parser's error. Raise only if the child is of no more use."""
        max_memory, seconds = BASE_MEMORY + MEMORY_PER_BYTE * max_bytes, BASE_SECONDS + max_bytes // MIB
        try:
            self._channel.send((max_bytes, seconds, as_grids))
            with file:
                self._channel.send_bytes(file.read())
            while isinstance(reply := self._reply(max_memory), set):
                self._channel.send(set(filter(wanted, reply)))
            if isinstance(reply, Table):
                reply.cells = self._channel.receive_frame()
        except ConnectionError:
            raise _exit_error(self.process.wait(), seconds) from None
        return reply

    def _reply(self, max_memory: int) -> _Parsed | Exception | set[str]:
        with selectors.DefaultSelector() as selector:
            selector.register(self._channel.socket, selectors.EVENT_READ)
            while True:
                ready = selector.select(_POLL_SECONDS)
                if self.memory() > max_memory:
                    raise _over_limit(f"{max_memory // MIB:,} MiB of memory")
                if ready:
                    reply: _Parsed | Exception | set[str] = self._channel.receive()
                    return reply

    def memory(self) -> int:
        with suppress(psutil.NoSuchProcess):
            return int(psutil.Process(self.process.pid).memory_info().rss)
        return 0

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self._channel.socket.close()


def _over_limit(limit: str) -> TooLarge:
    return TooLarge(
        f"Reading the file goes over the limit of {limit}. "
        "Delete any stray cells far from the table, or save it as CSV."
    )


def _exit_error(code: int, seconds: int) -> ForecourtError:
    if code == -signal.SIGALRM:
        return _over_limit(f"{seconds} seconds")
    if code in (-signal.SIGABRT, -signal.SIGSEGV):  # How native code ends when it is refused memory or stack.
        return _over_limit("the reader's memory")
    return Unavailable(f"The process that was reading the file ended with status {code}. Try again.")


def serve() -> None:
    """Parse the files that arrive on standard input, until the parent closes it. This runs in the child."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    channel = _Channel(socket.socket(fileno=0))
    with suppress(ConnectionError):
        while True:
            _serve_one(channel)


def _serve_one(channel: _Channel) -> None:
    answers: dict[str, bool] = {}

    def wanted(names: Iterable[str]) -> set[str]:
        """Ask the parent which names it wants, since its function cannot be sent to this process."""
        asked = set(names)
        if unknown := {name for name in asked if name not in answers}:
            channel.send(unknown)
            answers.update(dict.fromkeys(unknown, False) | dict.fromkeys(channel.receive(), True))
        return {name for name in asked if answers[name]}

    max_bytes, seconds, as_grids = channel.receive()
    signal.alarm(seconds)  # It ends this process even inside native code, and even if the parent is gone.
    try:
        parsed = _parser(as_grids)(channel.receive_bytes(), wanted, max_bytes)
    except ForecourtError as refusal:
        channel.send(refusal)
    except MemoryError:
        channel.send(_over_limit("the reader's memory"))
    except Exception:
        channel.send(RuntimeError(traceback.format_exc()))
    except KeyboardInterrupt:
        raise
    except BaseException:  # Each Rust library has its own class for a panic.
        channel.send(Invalid("The file is damaged. Export it again, or save it as CSV."))
    else:
        if isinstance(parsed, Table):
            channel.send(replace(parsed, cells=pl.DataFrame()))
            channel.send_frame(parsed.cells)
        else:
            channel.send(parsed)
    signal.alarm(0)


def _parser(as_grids: bool) -> Callable[[bytes, Wanted, int], _Parsed]:
    """Import the parser that is needed. The parent needs none."""
    if as_grids:
        from forecourt.tabular.grid_parsing import parse_grids

        return parse_grids
    from forecourt.tabular.formats import parse

    return parse
