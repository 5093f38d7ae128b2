"""The control plane with no kubetrial, and the same work done on it by bare requests and by kubectl."""

import http.client
import json
import os
import re
import shutil
import ssl
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from . import cases
from .product import Product

PROGRAMS = ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager")
POOLS = "/apis/bench.example/v1/namespaces/default/pools?dryRun=All&fieldValidation=Strict"
PATIENCE = 120


def wait_for(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {PATIENCE} s for {what}")
        time.sleep(0.01)


def found(pattern: str, text: str) -> str:
    match = re.search(pattern, text)
    if not match:
        raise ValueError(f"a cluster's files hold no {pattern}")
    return match[1]


@dataclass
class Recipe:
    """The programs, flags and keys of a kubetrial cluster, so that both sides start the very same thing."""

    folder: Path
    commands: dict[str, list[str]]
    env: dict[str, str]

    @staticmethod
    def copy(ours: Product, folder: Path) -> "Recipe":
        """From the one warm cluster, which must have all four programs up."""
        running = {process.name: process for process in ours.processes()}
        server = running["kube-apiserver"].folder
        shutil.copytree(server / "cwd", folder, ignore=shutil.ignore_patterns("etcd-*", "*.log"))
        # The extender is kubetrial's own.
        scheduler = folder / "scheduler.yaml"
        scheduler.write_text(re.sub(r"(?m)^extenders:\n(?:[- ].*\n)*", "", scheduler.read_text()))
        env = dict(entry.split("=", 1) for entry in (server / "environ").read_text().split("\0") if entry)
        env |= {"HOME": str(folder), "TMPDIR": str(folder)}
        return Recipe(folder, {name: running[name].words for name in PROGRAMS}, env)

    @contextmanager
    def start(self) -> Iterator["Cluster"]:
        """Yields once the default ServiceAccount exists."""
        data_flag = next(word for word in self.commands["etcd"] if word.startswith("--data-dir="))
        with ExitStack() as stack:
            in_memory = "/dev/shm" if data_flag.startswith("--data-dir=/dev/shm/") else None
            data = stack.enter_context(tempfile.TemporaryDirectory(dir=in_memory))

            def launch(name: str) -> None:
                words = [f"--data-dir={data}" if word == data_flag else word for word in self.commands[name]]
                quiet = subprocess.DEVNULL
                process = subprocess.Popen(words, cwd=self.folder, env=self.env, stdout=quiet, stderr=quiet)
                stack.callback(process.wait)
                stack.callback(process.kill)

            for socket in self.folder.glob("etcd-*"):
                socket.unlink()
            cluster, began = Cluster(self.folder), time.monotonic()
            launch("etcd")
            wait_for("etcd", lambda: any(self.folder.glob("etcd-client*")))
            launch("kube-apiserver")
            cluster.wait_until_served("/readyz")
            launch("kube-scheduler")
            launch("kube-controller-manager")
            cluster.wait_until_served("/api/v1/namespaces/default/serviceaccounts/default")
            cluster.start_seconds = time.monotonic() - began
            yield cluster


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.start_seconds = 0.0
        kubeconfig = (folder / "kubeconfig").read_text()
        self.port = int(found(r"https://127\.0\.0\.1:(\d+)", kubeconfig))
        token = found(r"token: '?([\w-]+)", kubeconfig)
        self.headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self.tls = ssl.create_default_context(cafile=folder / "ca.crt")

    def connect(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection("127.0.0.1", self.port, context=self.tls, timeout=PATIENCE)

    def send(self, link: http.client.HTTPSConnection, path: str, body: cases.Object | None = None) -> tuple[int, str]:
        link.request("POST" if body else "GET", path, json.dumps(body).encode() if body else None, self.headers)
        answer = link.getresponse()
        return answer.status, answer.read().decode()

    def wait_until_served(self, path: str) -> None:
        link = self.connect()

        def is_served() -> bool:
            try:
                return self.send(link, path)[0] == 200
            except (OSError, http.client.HTTPException):
                link.close()
                return False

        wait_for(path, is_served)

    def install_crd(self) -> None:
        """Returns once creates are no longer held, as they are for 2 s each while a CRD is new."""
        link = self.connect()
        self.send(link, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", cases.CRD)

        def is_prompt() -> bool:
            began = time.monotonic()
            return self.send(link, POOLS, cases.pool(0))[0] == 201 and time.monotonic() - began < 1

        wait_for("the CRD", is_prompt)

    def admit_bare(self, count: int, connections: int) -> None:
        def work(first: int) -> None:
            link = self.connect()
            for number in range(first, count, connections):
                status, text = self.send(link, POOLS, cases.pool(number))
                check_admission(number, status == 201, text)

        with ThreadPoolExecutor(connections) as threads:
            list(threads.map(work, range(connections)))

    def kubectl(self, line: str, *objects: cases.Object, check: bool = True) -> subprocess.CompletedProcess[str]:
        words = ["kubectl", "--kubeconfig", str(self.folder / "kubeconfig"), *line.split()]
        env = {"PATH": os.environ["PATH"], "HOME": str(self.folder)}
        text = "\n".join(map(json.dumps, objects))
        return subprocess.run(words, input=text, env=env, capture_output=True, text=True, check=check)

    def admit_with_kubectl(self, count: int) -> None:
        for number in range(count):
            run = self.kubectl("create --dry-run=server -f -", cases.pool(number), check=False)
            check_admission(number, run.returncode == 0, run.stderr)

    def place_with_kubectl(self, count: int) -> None:
        """It checks only the one node that each pod is bound to, which is less than `fits` shows."""

        def is_bound(here: str) -> bool:
            return self.kubectl(f"{here} get pods -o jsonpath={{.items[*].spec.nodeName}}").stdout.startswith("ours-")

        for number in range(count):
            namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": f"case-{number}"}}
            here, nodes = f"--namespace case-{number}", cases.node_objects(number, 6)
            self.kubectl("create -f -", namespace, *nodes)
            self.kubectl(f"{here} create -f -", cases.job(number))
            wait_for("a pod on our node", partial(is_bound, here))
            self.kubectl(f"{here} delete jobs,pods --all --force --wait=false")
            self.kubectl("delete nodes --all --wait=false")


def check_admission(number: int, admitted: bool, text: str) -> None:
    if not (admitted if cases.is_valid(number) else cases.DENIAL in text):
        raise AssertionError(f"case {number} went wrong without kubetrial: {text}")
