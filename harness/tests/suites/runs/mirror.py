"""Makes the resource that a Mirror's `spec.makes` names, and writes what it was given into the Mirror's status."""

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

parser = argparse.ArgumentParser()
parser.add_argument("--leader-elect", action="store_true")
for flag in ("--port", "--certs", "--frame-file", "--label"):
    parser.add_argument(flag, required=True)
ARGS = parser.parse_args()
KUBECONFIG = dict(re.findall(r"([\w-]+): (\S+)", Path(os.environ["KUBECONFIG"]).read_text()))
TRUST = ssl.create_default_context(cadata=base64.b64decode(KUBECONFIG["certificate-authority-data"]).decode())
SERVER = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=TRUST))


def call(method: str, path: str, body: dict[str, Any] | None = None) -> Any:
    kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
    headers = {"Authorization": f"Bearer {KUBECONFIG['token']}", "Content-Type": kind}
    data = json.dumps(body).encode() if body else None
    return SERVER.open(urllib.request.Request(KUBECONFIG["server"] + path, data, headers, method=method))


def reflect(mirror: dict[str, Any]) -> None:
    name, namespace = mirror["metadata"]["name"], mirror["metadata"]["namespace"]
    status = {
        "label": ARGS.label,
        "frame": Path(ARGS.frame_file).read_text(),
        "mood": os.environ["MOOD"],
        "namespace": KUBECONFIG["namespace"],
        "port": ARGS.port,
        "electsLeader": ARGS.leader_elect,
    }
    try:
        call("POST", f"/api/v1/namespaces/{namespace}/{mirror['spec']['makes']}", {"metadata": {"name": name}}).close()
    except urllib.error.HTTPError as error:
        status["refusal"] = json.load(error)["message"]
    call("PATCH", f"/apis/shop.test/v1/namespaces/{namespace}/mirrors/{name}/status", {"status": status}).close()


def control() -> None:
    while True:
        try:
            for change in map(json.loads, call("GET", "/apis/shop.test/v1/mirrors?watch=true")):
                if change["type"] == "ADDED":
                    reflect(change["object"])
        except urllib.error.HTTPError:
            time.sleep(0.05)  # The server's cache for a new kind is still starting.


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        allowed = not request["object"]["spec"].get("cracked")
        response = {"uid": request["uid"], "allowed": allowed, "status": {"message": "it is cracked"}}
        body = json.dumps(review | {"response": response}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(Path(ARGS.certs, "tls.crt"), Path(ARGS.certs, "tls.key"))
webhook = ThreadingHTTPServer(("127.0.0.1", int(ARGS.port)), Webhook)
webhook.socket = tls.wrap_socket(webhook.socket, server_side=True, do_handshake_on_connect=False)
threading.Thread(target=control, daemon=True).start()
webhook.serve_forever()
