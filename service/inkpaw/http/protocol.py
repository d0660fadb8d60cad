"""What inkpaw adds to uvicorn's HTTP protocol."""

from typing import ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState

from inkpaw import limits


class Protocol(HttpToolsProtocol):
    state: ClassVar[ServerState] = ServerState()

    def connection_made(self, transport) -> None:
        super().connection_made(transport)
        Protocol.state = self.server_state


def draining() -> bool:
    return Protocol.state.lame_duck
