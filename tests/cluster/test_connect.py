import ipaddress
import os
import shutil
import subprocess
import sys

import psutil
import pytest
import ray

from distindex.cluster.connect import connect


def test_the_private_ray_listens_on_loopback_and_leaves_nothing_behind():
    environment = dict(os.environ)
    for _ in range(2):  # a second Ray in one process needs a token of its own
        with connect():
            assert ray.get(ray.remote(lambda: 7).remote()) == 7
            processes = psutil.Process().children(recursive=True)
            assert not any("dashboard/dashboard.py" in " ".join(one.cmdline()) for one in processes)
            sockets = [socket for one in processes for socket in one.net_connections()]
            listening = [
                ipaddress.ip_address(one.laddr.ip) for one in sockets if one.status == "LISTEN"
            ]
            assert listening
            assert all((getattr(ip, "ipv4_mapped", None) or ip).is_loopback for ip in listening), (
                listening
            )
        assert not ray.is_initialized()
        assert dict(os.environ) == environment


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_the_private_ray_contacts_nobody(tmp_path):
    script = (
        "import ray, time\nfrom distindex.cluster.connect import connect\n"
        "with connect(): ray.get(ray.remote(lambda: time.sleep(2)).remote())"
    )
    trace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-e",
        "trace=connect,sendto",
        "-o",
        tmp_path / "trace",
    ]
    long_folder = {"TMPDIR": str(tmp_path)}  # too long for Ray's sockets
    subprocess.run([*trace, sys.executable, "-c", script], check=True, env=os.environ | long_folder)
    calls = [line for line in (tmp_path / "trace").read_text().splitlines() if "AF_INET" in line]
    assert calls
    assert [call for call in calls if '127.0.0.1"' not in call and '"::1"' not in call] == []


def test_connections_nest():
    with connect():
        with connect():
            pass
        assert ray.is_initialized()
