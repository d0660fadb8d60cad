"""One port for all of a server's workers, and for nobody else."""

import socket

from inkpaw.errors import InkpawError


def reserve(host: str, port: int, option: str) -> socket.socket:
    """A socket that takes no connections. While it is open, only `join` can bind its port."""
    try:
        # Of two servers that start together, only one can listen without SO_REUSEPORT.
        with _bound(host, port, shared=False) as winner:
            winner.listen()
            winner.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
            guard = join(host, winner.getsockname()[1])
            # With SO_REUSEADDR, a socket that is not listening would keep nobody out.
            guard.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 0)
            return guard
    except OSError as error:
        cure = f"Choose another {option} or --host."
        raise InkpawError(f"Cannot listen on {host} port {port}: {error.strerror}. {cure}") from error


def join(host: str, port: int) -> socket.socket:
    """A worker's own socket. When workers share one, the first to wake takes every connection of a burst."""
    return _bound(host, port, shared=True)


def bracketed(host: str) -> str:
    """As it stands before a port."""
    return f"[{host}]" if ":" in host else host


def _bound(host: str, port: int, shared: bool) -> socket.socket:
    bound = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    try:
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, shared)
        bound.bind((host, port))
    except OSError:
        bound.close()
        raise
    return bound
