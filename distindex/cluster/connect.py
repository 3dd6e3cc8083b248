"""Joins a Ray cluster, or starts a private Ray that listens on loopback and contacts nobody."""

import logging
import os
import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

import ray
from ray._private import node, ray_constants, services, utils
from ray._raylet import AuthenticationTokenLoader, GcsClient  # type: ignore[attr-defined]

from ..errors import DistindexError

QUIET_ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # loopback only, on Linux too
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
LONGEST_TEMPORARY_FOLDER = 20  # Ray adds about 80 characters for its sockets, which allow 103
OBJECT_STORE_BYTES = 1 << 30  # only queries and rankings pass through it
NODE_POLLS, NODE_POLL_SECONDS = 200, 0.02

_lock = threading.Lock()
_users = 0
_private = threading.Event()
_session = ExitStack()


@contextmanager
def connect(address: str | None = None) -> Iterator[None]:
    """Connections nest and overlap: the last to end stops Ray, unless the caller had started it."""
    global _users
    with _lock:
        if _users == 0:
            _session.enter_context(_running_ray(address or os.environ.get("RAY_ADDRESS")))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if _users == 0:
                _session.close()


def is_private() -> bool:
    """Whether Ray is our own, so that every actor runs on this machine and no node can join."""
    return _private.is_set()


@contextmanager
def _running_ray(address: str | None) -> Iterator[None]:
    if ray.is_initialized():
        yield
        return
    with ExitStack() as stack:
        if address and address != "local":
            try:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
            except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
                raise DistindexError(
                    f"Cannot join the Ray cluster at {address}: {error}"
                ) from error
        else:
            _start_private_ray(stack)
            _private.set()
            stack.callback(_private.clear)
        stack.callback(ray.shutdown)
        yield


def _start_private_ray(stack: ExitStack) -> None:
    """The one place that touches Ray's private names. `stack` undoes it all."""
    # Ray keeps the first token that it loads, which the next cluster would refuse.
    tokens = AuthenticationTokenLoader.instance()
    tokens.reset_cache()
    stack.callback(tokens.reset_cache)
    short = len(tempfile.gettempdir()) <= LONGEST_TEMPORARY_FOLDER
    folder = tempfile.mkdtemp(prefix="ray", dir=None if short else "/tmp")
    stack.callback(shutil.rmtree, folder, ignore_errors=True)
    get_node = services.get_node

    def get_node_promptly(gcs_address: str, node_id: str) -> Any:
        """Ray itself looks for its new node only once a second."""
        control = GcsClient(address=gcs_address)
        for _ in range(NODE_POLLS):
            if control.get_all_node_info():
                break
            time.sleep(NODE_POLL_SECONDS)
        return get_node(gcs_address, node_id)

    with (
        mock.patch.dict(os.environ, QUIET_ENVIRONMENT, RAY_AUTH_TOKEN=secrets.token_hex(32)),
        # Ray read these two when it was imported, which the caller may have done long ago.
        mock.patch.multiple(
            ray_constants, ENABLE_RAY_CLUSTER=False, RAY_ENABLE_UV_RUN_RUNTIME_ENV=False
        ),
        # The API server asks cloud metadata addresses where it runs, even with the dashboard off.
        mock.patch.object(node.Node, "start_api_server"),
        # One node needs no autoscaler, no forwarding of logs and no metrics. Each slows the start.
        mock.patch.multiple(node.Node, start_monitor=mock.DEFAULT, start_log_monitor=mock.DEFAULT),
        mock.patch.object(utils, "get_dashboard_dependency_error", ImportError),
        mock.patch.object(services, "get_node", get_node_promptly),
    ):
        ray.init(
            address="local",
            include_dashboard=False,
            resources={"TPU": 0},  # else it looks for them, at a metadata address
            object_store_memory=OBJECT_STORE_BYTES,
            logging_level=logging.ERROR,
            log_to_driver=False,
            _temp_dir=folder,
        )
