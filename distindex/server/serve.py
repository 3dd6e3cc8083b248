"""Serves an index until the process is interrupted."""

import logging
import os
import socket
from contextlib import closing
from functools import partial

import uvicorn

from ..cluster.connect import connect
from ..config_files import Overrides
from ..errors import DistindexError
from ..jobs.session import Session
from ..storage.files import Location
from .app import create_app
from .guards import is_loopback
from .service import Service

SHORTEST_TOKEN = 16
log = logging.getLogger(__name__)


def serve(
    uri: Location,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    max_upload_mb: float = 32,
    set: Overrides | None = None,
    trust_code: bool = False,
    workers: int | None = None,
    address: str | None = None,
) -> None:
    """`token`, by default DISTINDEX_TOKEN, is needed for any `host` but loopback."""
    token = (token or os.environ.get("DISTINDEX_TOKEN", "")).strip()
    if (token or not is_loopback(host)) and not (len(token) >= SHORTEST_TOKEN and token.isascii()):
        raise DistindexError(
            f"Serving on {host} needs a token of {SHORTEST_TOKEN} or more ASCII characters. Set "
            "one with: "
            "export DISTINDEX_TOKEN=$(openssl rand -hex 16)"
        )
    open_session = partial(Session, uri, set or {}, trust_code, workers, address)
    open_session()  # a mistake in the index or the settings shows before anything starts
    with (
        _bound(host, port) as listener,
        connect(address),
        closing(Service(open_session)) as service,
    ):
        app = create_app(service, token, int(max_upload_mb * 1e6))
        listener.listen()
        log.info(
            "Serving %s on http://%s:%d",
            uri,
            f"[{host}]" if ":" in host else host,
            listener.getsockname()[1],
        )
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def _bound(host: str, port: int) -> socket.socket:
    listener = socket.socket(
        socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP
    )
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except (OSError, OverflowError) as error:
        listener.close()
        raise DistindexError(
            f"Cannot listen on {host}:{port} ({error}). Choose another --port or --host."
        ) from error
    return listener
