import os
import secrets
import shutil
import signal

import pytest

from distindex.config import Dinov2Settings
from distindex.errors import DistindexError
from distindex.features.weights import weights_file
from distindex.storage.store import Store
from tests.helpers import missing, write_holidays
from tests.in_process import without_ray
from tests.servers import free_port, is_listening, running, wait_until

os.environ.pop("RAY_ADDRESS", None)
# A shell turns Ctrl-C off for what it runs in the background, and drivers would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Tests run side by side, and threads that spin while they wait would starve each other.
os.environ |= {"OMP_WAIT_POLICY": "passive", "OPENBLAS_THREAD_TIMEOUT": "4"}


@pytest.fixture(scope="module")
def ray_running():
    """One private Ray for a module's builds, which would each start their own."""
    from distindex.cluster.connect import connect

    with connect():
        yield


@pytest.fixture(scope="module")
def in_process():
    with without_ray():
        yield


@pytest.fixture
def store(tmp_path):
    return Store(str(tmp_path / "index"))


@pytest.fixture(scope="session")
def holidays(tmp_path_factory):
    return write_holidays(tmp_path_factory.mktemp("images") / "holidays")


@pytest.fixture(scope="session")
def dinov2_weights():
    try:
        return weights_file(Dinov2Settings(weights=os.environ.get("DINOV2_WEIGHTS")))
    except DistindexError as error:
        missing(str(error))


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["DISTINDEX_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def browser():
    if not (program := shutil.which("chromium")):
        missing("chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = [
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ]
        yield playwright.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    """Its port. Ray must start after it, for workers to inherit these variables."""
    if not shutil.which("minio"):
        missing("minio is not on the PATH; conda-forge has it as minio-server")
    port, key, secret = free_port(), "testing", "testing-secret"
    os.environ.pop("AWS_PROFILE", None)
    os.environ.update(
        AWS_ACCESS_KEY_ID=key,
        AWS_SECRET_ACCESS_KEY=secret,
        AWS_DEFAULT_REGION="us-east-1",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{port}",
    )
    folder = tmp_path_factory.mktemp("minio")
    variables = {
        "MINIO_ROOT_USER": key,
        "MINIO_ROOT_PASSWORD": secret,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "HOME": str(folder),
    }
    with running(
        "minio",
        "server",
        folder / "data",
        "--quiet",
        "--address",
        f"127.0.0.1:{port}",
        env=os.environ | variables,
    ):
        wait_until(lambda: is_listening(port))
        yield port


@pytest.fixture
def bucket(minio):
    import boto3

    name = f"test-{secrets.token_hex(4)}"
    boto3.client("s3").create_bucket(Bucket=name)
    return f"s3://{name}"
