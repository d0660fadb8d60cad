"""A worker's open connections: their deadlines, and who must go when there are too many."""

import resource

from inkpaw.transport.http.connection import Connection

MOST_CONNECTIONS = 10_000
SPARE_FILES = 128  # for models and pipes, and for connections that are accepted before any can be closed
EVICTED_SHARE = 0.05  # closed at a time, so that a flood does not cost a sort for each new connection


class Crowd:
    def __init__(self) -> None:
        files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._room = min(MOST_CONNECTIONS, max(files // 2, files - SPARE_FILES))
        self._connections: dict[Connection, None] = {}  # a set, oldest first

    def add(self, connection: Connection) -> None:
        """A newcomer may be a health check, so it takes the place of those that have been idle longest."""
        self._connections[connection] = None
        if len(self._connections) <= self._room:
            return
        unoccupied = [each for each in self._connections if not each.is_waiting_for_us]
        unoccupied.sort(key=lambda each: -each.idle_seconds)
        for evicted in unoccupied[: 1 + int(EVICTED_SHARE * self._room)]:
            self.discard(evicted)
            evicted.abort()

    def discard(self, connection: Connection) -> None:
        self._connections.pop(connection, None)

    def check_deadlines(self, seconds: float) -> None:
        """One sweep, in place of a timer for every request."""
        for connection in list(self._connections):
            connection.check_deadlines(seconds)
