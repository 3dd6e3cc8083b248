"""Objects on S3, with boto3's own credential chain, endpoint settings and retries."""

import errno
import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, BinaryIO

import boto3
from botocore import exceptions
from botocore.config import Config

from ..errors import DistindexError
from .files import S3, Data, Entry, Stamp, is_hidden

CONNECTIONS = 64
ATTEMPTS = 4  # for what boto3 does not repeat: a body cut short, and a conflict between writers
MULTIPART_BYTES = 16 << 20
DENIALS = ("AccessDenied", "InvalidObjectState", "403")  # the last is all that a HEAD tells
_SETUP_ERRORS = (
    exceptions.NoCredentialsError,
    exceptions.ParamValidationError,
    exceptions.PartialCredentialsError,
    exceptions.ProfileNotFound,
)
_client_lock = threading.Lock()  # clients are thread-safe, but making one is not


class DeniedError(DistindexError, PermissionError):
    """Of one object, as opposed to credentials that are wrong or have expired."""


@cache
def _new_client() -> Any:
    return boto3.Session().client("s3", config=Config(max_pool_connections=CONNECTIONS))


@contextmanager
def _request(location: str) -> Iterator[tuple[Any, dict[str, str]]]:
    """The client, and the location as its arguments. Errors become those of a disk."""
    bucket, _, key = location.removeprefix(S3).partition("/")
    try:
        with _client_lock:
            client = _new_client()
        yield client, {"Bucket": bucket, "Key": key}
    except exceptions.ClientError as error:
        status, code = error.response["ResponseMetadata"]["HTTPStatusCode"], error.response["Error"]
        if status in (401, 403) or code.get("Code") == "NoSuchBucket":
            kind = DeniedError if code.get("Code") in DENIALS else DistindexError
            raise kind(
                f"S3 refuses {location}: {code.get('Message')}. Check the bucket's name, your "
                "credentials and AWS_ENDPOINT_URL, on the workers too."
            ) from error
        number = {404: errno.ENOENT, 409: errno.EBUSY, 412: errno.EEXIST}.get(status, errno.EIO)
        raise OSError(number, str(error), location) from error
    except _SETUP_ERRORS as error:
        raise DistindexError(
            f"Cannot use {location}: {error}. Check the URI and your AWS credentials, on the "
            "workers too."
        ) from error
    except exceptions.BotoCoreError as error:
        cut_short = exceptions.ResponseStreamingError | exceptions.IncompleteReadError
        number = errno.ECONNRESET if isinstance(error, cut_short) else errno.EIO
        raise OSError(number, str(error), location) from error


class S3Files:
    def stamp(self, location: str) -> Stamp:
        with suppress(FileNotFoundError), _request(location) as (client, name):
            if name["Key"]:
                head = client.head_object(**name)
                return head["ContentLength"], head["ETag"]
        return ()

    def is_file(self, location: str) -> bool:
        return bool(self.stamp(location))

    def read(self, location: str, start: int = 0, size: int | None = None) -> bytes:
        if size == 0:
            return b""
        part = {"Range": f"bytes={start}-{start + size - 1 if size else ''}"}

        def fetch() -> bytes:
            with _request(location) as (client, name):
                return client.get_object(**name, **part if start or size else {})["Body"].read()

        for _ in range(ATTEMPTS - 1):
            with suppress(ConnectionResetError):
                return fetch()
        return fetch()

    def open(self, location: str) -> BinaryIO:
        if not (stamp := self.stamp(location)):
            raise FileNotFoundError(errno.ENOENT, "No such object", location)
        return io.BufferedReader(_RangedReader(location, int(stamp[0])), 1 << 16)

    def entries(self, folder: str) -> Iterator[Entry]:
        for prefix, page in _pages(folder, Delimiter="/"):
            for one in page.get("CommonPrefixes", ()):
                yield Entry(one["Prefix"].removeprefix(prefix)[:-1], 0, 0)
            for one in page.get("Contents", ()):
                if name := one["Key"].removeprefix(prefix):
                    yield Entry(name, one["Size"], one["LastModified"].timestamp())

    def walk(self, folder: str) -> Iterator[tuple[str, Stamp]]:
        for prefix, page in _pages(folder):
            for one in page.get("Contents", ()):
                *folders, last = (name := one["Key"].removeprefix(prefix)).split("/")
                if last and not any(map(is_hidden, folders)):
                    yield name, (one["Size"], one["ETag"])

    def create(self, location: str, data: Data) -> bool:
        """Large files are named by their content, so racing writers need no referee."""
        if len(data) > MULTIPART_BYTES:
            if absent := not self.is_file(location):
                self.write(location, io.BytesIO(data))
            return absent
        for attempt in range(1, ATTEMPTS + 1):
            try:
                with _request(location) as (client, name):
                    client.put_object(**name, Body=bytes(data), IfNoneMatch="*")
                break
            except FileExistsError:
                return self.read(location) == data  # a retry can collide with its own success
            except OSError as error:
                if error.errno != errno.EBUSY or attempt == ATTEMPTS:
                    raise
        return True

    def write(self, location: str, file: BinaryIO) -> None:
        with _request(location) as (client, name):
            client.upload_fileobj(file, **name)  # in parts, if it is large

    def delete(self, location: str) -> None:
        with _request(location) as (client, name):
            client.delete_object(**name)


def _pages(folder: str, **options: str) -> Iterator[tuple[str, dict[str, Any]]]:
    with _request(f"{folder}/") as (client, name):
        pages = client.get_paginator("list_objects_v2")
        for page in pages.paginate(Bucket=name["Bucket"], Prefix=name["Key"], **options):
            yield name["Key"], page


class _RangedReader(io.RawIOBase):
    def __init__(self, location: str, size: int) -> None:
        self._location, self._size, self._position = location, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        size = max(min(len(buffer), self._size - self._position), 0)
        data = S3Files().read(self._location, self._position, size)
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
