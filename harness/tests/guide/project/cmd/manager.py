#!/usr/bin/env python3
"""Stands in for a controller-runtime manager: it validates each Cache, and keeps a Deployment of its size."""

import argparse
import base64
import json
import os
import re
import ssl
import threading
import time
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]

CONFIG = dict(re.findall(r"([\w-]+): (\S+)", Path(os.environ["KUBECONFIG"]).read_text()))
TRUST = ssl.create_default_context(cadata=base64.b64decode(CONFIG["certificate-authority-data"]).decode())
SERVER = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=TRUST))


def call(method: str, path: str, body: Json | None = None) -> Any:
    kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
    headers = {"Authorization": f"Bearer {CONFIG['token']}", "Content-Type": kind}
    data = json.dumps(body).encode() if body else None
    return SERVER.open(urllib.request.Request(CONFIG["server"] + path, data, headers, method=method))


def reconcile(cache: Json) -> None:
    meta, replicas = cache["metadata"], cache["spec"]["replicas"]
    name, home = meta["name"], f"namespaces/{meta['namespace']}"
    deployments = f"/apis/apps/v1/{home}/deployments"
    live = json.load(call("GET", f"{deployments}?fieldSelector=metadata.name={name}"))["items"]
    if not live:
        owner = {"apiVersion": "example.com/v1", "kind": "Cache", "name": name, "uid": meta["uid"]}
        labels = {"cache": name}
        pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "cache", "image": "cache"}]}}
        spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": pod}
        call("POST", deployments, {"metadata": {"name": name, "ownerReferences": [owner]}, "spec": spec}).read()
    elif live[0]["spec"]["replicas"] != replicas:
        call("PATCH", f"{deployments}/{name}", {"spec": {"replicas": replicas}}).read()
    if "status" not in cache:
        status = {"conditions": [{"type": "Ready", "status": "True"}]}
        call("PATCH", f"/apis/example.com/v1/{home}/caches/{name}/status", {"status": status}).read()


def control() -> None:
    while True:
        try:
            changes = call("GET", "/apis/example.com/v1/caches?watch=true")
        except urllib.error.HTTPError:
            time.sleep(0.05)  # The server refuses a watch while its cache for a new kind is starting.
            continue
        for change in map(json.loads, changes):
            if change["type"] in ("ADDED", "MODIFIED") and "deletionTimestamp" not in change["object"]["metadata"]:
                try:
                    reconcile(change["object"])
                except urllib.error.HTTPError as error:
                    print(error, flush=True)


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        review["response"] = {"uid": request["uid"], "allowed": request["object"]["spec"]["replicas"] % 2 == 1}
        if not review["response"]["allowed"]:
            review["response"]["status"] = {"code": 403, "message": "a quorum needs an odd number of replicas"}
        body = json.dumps(review).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


parser = argparse.ArgumentParser()
parser.add_argument("--leader-elect", action="store_true")
parser.add_argument("--webhook-port", type=int, required=True)
parser.add_argument("--webhook-cert-path", type=Path, required=True)
args = parser.parse_args()
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(args.webhook_cert_path / "tls.crt", args.webhook_cert_path / "tls.key")
server = ThreadingHTTPServer(("127.0.0.1", args.webhook_port), Webhook)
server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
threading.Thread(target=control, daemon=True).start()
server.serve_forever()
