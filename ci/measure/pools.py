"""The benchmark's operator. It can go around the recording proxy, which gives the proxy something to be set against."""

import argparse
import base64
import glob
import http.client
import json
import os
import re
import ssl
import statistics
import time
import urllib.parse
from pathlib import Path
from typing import Any

READS_IN_A_RECONCILE = 9


class Link:
    """One kept-alive connection."""

    def __init__(self, kubeconfig: Path) -> None:
        config = dict(re.findall(r"([\w-]+): '?([^\s']+)", kubeconfig.read_text()))
        trust = ssl.create_default_context(cadata=base64.b64decode(config["certificate-authority-data"]).decode())
        self.connection = http.client.HTTPSConnection(urllib.parse.urlsplit(config["server"]).netloc, context=trust)
        self.headers = {"Authorization": f"Bearer {config['token']}", "Content-Type": "application/json"}

    def open(self, path: str, body: dict[str, Any] | None = None) -> http.client.HTTPResponse:
        data = json.dumps(body).encode() if body else None
        self.connection.request("POST" if body else "GET", path, data, self.headers)
        return self.connection.getresponse()

    def send(self, path: str, body: dict[str, Any] | None = None) -> float:
        """Gives the seconds until the whole answer was read."""
        began = time.perf_counter()
        answer = self.open(path, body)
        text, seconds = answer.read(), time.perf_counter() - began
        if answer.status not in (200, 201):
            raise SystemExit(f"{path}: {text.decode()}")
        return seconds


def time_reads(links: dict[str, Link], path: str, count: int) -> dict[str, float]:
    """The median seconds on each link. They take turns, also at going first, so that load falls on both alike."""
    names = list(links)
    seconds: dict[str, list[float]] = {name: [] for name in names}
    for _ in range(count):
        names.reverse()
        for name in names:
            seconds[name].append(links[name].send(path))
    return {name: statistics.median(taken) for name, taken in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("route", choices=("proxy", "direct"))
    parser.add_argument("kubeconfig", help="a glob for that of the one running cluster")
    parser.add_argument("--reads", type=int, help="first times this many reads of each Pool on both routes")
    parser.add_argument("--medians", type=Path, help="the file for the result of that")
    args = parser.parse_args()
    [direct] = map(Path, glob.glob(args.kubeconfig))
    routes = {"proxy": Path(os.environ["KUBECONFIG"]), "direct": direct}
    watch, link = Link(routes[args.route]), Link(routes[args.route])

    while (changes := watch.open("/apis/bench.example/v1/pools?watch=true")).status != 200:
        changes.read()
        time.sleep(0.05)  # The server refuses a watch while its cache for a new kind is starting.
    for change in map(json.loads, changes):
        if change["type"] == "ADDED":
            name, namespace = (change["object"]["metadata"][key] for key in ("name", "namespace"))
            path = f"/apis/bench.example/v1/namespaces/{namespace}/pools/{name}"
            if args.reads:
                links = {route: Link(kubeconfig) for route, kubeconfig in routes.items()}
                args.medians.write_text(json.dumps(time_reads(links, path, args.reads)))
            for _ in range(READS_IN_A_RECONCILE):
                link.send(path)
            link.send(f"/api/v1/namespaces/{namespace}/configmaps", {"metadata": {"name": name}})


if __name__ == "__main__":
    main()
