"""Latency and throughput of `distindex serve`, with clients on the same machine.

python benchmarks/serve_speed.py INDEX PHOTOS
"""

import argparse
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

import httpx
import numpy as np
from hardware import describe_hardware, timed


def measure(title, ask, queries):
    for clients, count in ((1, 60), (16, 240)):
        with ThreadPoolExecutor(clients) as threads:
            list(threads.map(ask, queries[: 2 * clients]))
            seconds, latencies = timed(
                lambda count=count: list(
                    threads.map(lambda query: timed(ask, query)[0], islice(cycle(queries), count))
                )
            )
        median, slow = 1e3 * np.quantile(latencies, [0.5, 0.95])
        print(
            f"{title}, {clients:>2} clients: {count / seconds:.1f}/s, median {median:.0f} ms, 95% "
            f"{slow:.0f} ms"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("index")
    parser.add_argument("photos", type=Path)
    parser.add_argument("--port", default="8123")
    args = parser.parse_args()
    photos = [path.read_bytes() for path in sorted(args.photos.glob("*.jpg"))[:240]]
    client = httpx.Client(base_url=f"http://127.0.0.1:{args.port}", timeout=120, trust_env=False)

    def search(method, **request):
        return client.request(method, "/search", **request).raise_for_status().json()["results"]

    with subprocess.Popen(
        [sys.executable, "-m", "distindex", "serve", args.index, "--port", args.port]
    ) as server:
        try:
            results = None
            while not results and server.poll() is None:
                time.sleep(0.2)
                with suppress(httpx.ConnectError):
                    results = search("POST", content=photos[0], params={"k": 240})
            print(describe_hardware())
            measure("Upload", lambda photo: search("POST", content=photo), photos)
            measure("By id", lambda result: search("GET", params={"id": result["id"]}), results)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
