"""A small operator for Kennels, which misbehaves as a Kennel's `spec.fault` says."""

import base64
import json
import os
import re
import socket
import ssl
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path
from typing import Any

Json = dict[str, Any]

CONFIG = dict(re.findall(r"([\w-]+): (\S+)", Path(os.environ["KUBECONFIG"]).read_text()))
TRUST = ssl.create_default_context(cadata=base64.b64decode(CONFIG["certificate-authority-data"]).decode())
SERVER = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=TRUST))
PANIC = "Observed a panic: index out of range [3]"


def call(method: str, path: str, body: Json | None = None) -> Any:
    """Gives `None` for a refusal."""
    kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
    headers = {"Authorization": f"Bearer {CONFIG['token']}", "Content-Type": kind}
    data = json.dumps(body).encode() if body else None
    try:
        return SERVER.open(urllib.request.Request(CONFIG["server"] + path, data, headers, method=method))
    except urllib.error.HTTPError:
        return None


def write(method: str, path: str, body: Json | None = None) -> bool:
    answer = call(method, path, body)
    return answer is not None and bool(answer.read())


def reconcile(kennel: Json) -> None:
    meta, fault = kennel["metadata"], kennel["spec"].get("fault")
    home = f"namespaces/{meta['namespace']}"
    path, licence = f"/apis/pets.test/v1/{home}/kennels/{meta['name']}", f"licence-{meta['uid']}"
    reference = {"apiVersion": "pets.test/v1", "kind": "Kennel", "name": meta["name"], "uid": meta["uid"]}

    def create(root: str, plural: str, name: str, **rest: Any) -> bool:
        return write(
            "POST", f"{root}/{home}/{plural}", {"metadata": {"name": name, "ownerReferences": [reference]}, **rest}
        )

    def report(status: str, reason: str) -> None:
        conditions = [{"type": "Ready", "status": status, "reason": reason}]
        write("PATCH", f"{path}/status", {"status": {"conditions": conditions}})

    if fault == "ignores" or (fault == "holds-on" and "deletionTimestamp" in meta):
        return
    if "deletionTimestamp" in meta:
        if fault != "forgets-licence":
            write("DELETE", f"/api/v1/namespaces/pets/configmaps/{licence}")
        write("PATCH", path, {"metadata": {"finalizers": None}})
        return
    write("PATCH", path, {"metadata": {"finalizers": ["pets.test/licence"]}})
    if fault == "dies":
        raise SystemExit("out of kibble")
    if fault == "garbles":
        with socket.create_connection(("127.0.0.1", urllib.parse.urlsplit(CONFIG["server"]).port or 0)) as plain:
            plain.sendall(b"woof woof woof\r\n\r\n")
            plain.recv(1)
    if fault in ("panics", "panics-namelessly"):
        print(PANIC, meta["namespace"] if fault == "panics" else "", sep="\t", flush=True)
        return
    if fault == "wavers" and "status" not in kennel:
        report("False", "Confused")
        for _ in range(30):
            write("GET", path)
            time.sleep(0.01)
    if fault == "ponders" and "status" not in kennel:
        thought_out = time.monotonic() + 0.7
        while time.monotonic() < thought_out:
            pass
        for _ in range(30):
            write("GET", path)
    if fault == "dawdles" and "status" not in kennel:
        report("False", "Confused")
        while not Path("judged").exists():
            time.sleep(0.01)
    is_new = write("POST", "/api/v1/namespaces/pets/configmaps", {"metadata": {"name": licence}})
    if is_new or fault != "skips-bowl":
        create("/api/v1", "configmaps", "bowl")
    if fault == "needs-rights":
        create("/api/v1", "secrets", "key")
    if fault == "walker-has-no-account":
        pod = {
            "serviceAccountName": "nobody",
            "restartPolicy": "Never",
            "containers": [{"name": "walk", "image": "walk"}],
        }
        create("/apis/batch/v1", "jobs", "walk", spec={"template": {"spec": pod}})
    if "sign" in kennel["spec"] and not create("/api/v1", "configmaps", kennel["spec"]["sign"]):
        if fault == "warns":
            about = {**reference, "namespace": meta["namespace"]}
            create("/api/v1", "events", "bad-sign", type="Warning", reason="BadSign", involvedObject=about)
        elif fault != "keeps-quiet":
            return report("False", "BadSign")
    report("True", f"Fed{time.time_ns()}" if fault == "spins" else "Fed")


while True:
    for line in call("GET", "/apis/pets.test/v1/kennels?watch=true") or ():
        event = json.loads(line)
        if event["type"] in ("ADDED", "MODIFIED"):
            reconcile(event["object"])
    time.sleep(0.05)  # The server refuses a watch while its cache for a new kind is starting.
