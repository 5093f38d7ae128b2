"""Starts as real operators do: in-cluster identity, a Lease, its own certificate, and a webhook that it registers."""

import base64
import json
import os
import socket
import ssl
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]

ACCOUNT_DIRECTORY = Path("/var/run/secrets/kubernetes.io/serviceaccount")
CERTIFICATE_DIRECTORY = Path("/etc/inspector/tls")
NAMESPACE = (ACCOUNT_DIRECTORY / "namespace").read_text()
API_URL = f"https://kubernetes.default.svc:{os.environ['KUBERNETES_SERVICE_PORT']}"
TLS_CONTEXT = ssl.create_default_context(cafile=ACCOUNT_DIRECTORY / "ca.crt")
ready_event = threading.Event()


def send_request(method: str, path: str, body: Json | None = None) -> Any:
    content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
    if "fieldManager" in path:
        content_type = "application/apply-patch+yaml"
    headers = {"Authorization": f"Bearer {(ACCOUNT_DIRECTORY / 'token').read_text()}", "Content-Type": content_type}
    data = json.dumps(body).encode() if body else None
    request = urllib.request.Request(API_URL + path, data, headers, method=method)
    return urllib.request.urlopen(request, context=TLS_CONTEXT)


def rotate_certificate() -> bytes:
    """Writes a new certificate to the Secret, and waits until the volume has it."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout tls.key -out tls.crt"
    names = ["-subj", "/CN=inspector", "-addext", f"subjectAltName=DNS:inspector.{NAMESPACE}.svc"]
    subprocess.run(command.split() + names, cwd="/scratch", check=True, capture_output=True)
    files = {name: Path("/scratch", name).read_bytes() for name in ("tls.crt", "tls.key")}
    data = {name: base64.b64encode(content).decode() for name, content in files.items()}
    send_request("PATCH", f"/api/v1/namespaces/{NAMESPACE}/secrets/serving-cert", {"data": data}).close()
    mounted_path = CERTIFICATE_DIRECTORY / "tls.crt"
    while not mounted_path.exists() or mounted_path.read_bytes() != files["tls.crt"]:
        time.sleep(0.01)
    return files["tls.crt"]


def register_webhook(certificate: bytes) -> None:
    service = {"name": "inspector", "namespace": NAMESPACE}
    webhook = {
        "name": "probes.lab.test",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Ignore",
        "clientConfig": {"service": service, "caBundle": base64.b64encode(certificate).decode()},
        "rules": [
            {"apiGroups": ["lab.test"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["probes"]}
        ],
    }
    api_version = "admissionregistration.k8s.io/v1"
    configuration = {"apiVersion": api_version, "kind": "ValidatingWebhookConfiguration", "webhooks": [webhook]}
    path = f"/apis/{api_version}/validatingwebhookconfigurations/inspector?fieldManager=inspector&force=true"
    send_request("PATCH", path, configuration | {"metadata": {"name": "inspector"}}).close()
    ready_event.set()


class RequestHandler(BaseHTTPRequestHandler):
    def send_json(self, status_code: int, body: Json) -> None:
        content = json.dumps(body).encode()
        self.send_response(status_code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def do_GET(self) -> None:
        path = self.path.split("?")[0]
        if path == "/readyz":
            self.send_json(200 if ready_event.is_set() else 503, {})
        elif path == "/apis/stats.lab.test/v1":
            resource = {
                "name": "callers",
                "singularName": "caller",
                "kind": "Caller",
                "namespaced": False,
                "verbs": ["get"],
            }
            self.send_json(
                200, {"kind": "APIResourceList", "groupVersion": "stats.lab.test/v1", "resources": [resource]}
            )
        elif path == "/apis/stats.lab.test/v1/callers/me":
            self.send_json(200, {"user": self.headers["X-Remote-User"]})
        else:
            self.send_json(404, {})

    def do_POST(self) -> None:
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        action = request["object"]["spec"].get("webhook")
        response = {"uid": request["uid"], "allowed": action != "deny", "status": {"message": "denied on request"}}
        self.send_json(500 if action == "crash" else 200, review | {"response": response})


def is_writable(path: str) -> bool:
    try:
        Path(path).write_text("")
    except OSError:
        return False
    return True


def can_connect(host: str, port: int) -> bool:
    if socket.if_nameindex() != [(1, "lo")]:
        raise RuntimeError("refusing to connect outside a network namespace")
    try:
        socket.create_connection((host, port), timeout=60).close()
    except OSError:
        return False
    return True


def inspect_pod(spec: Json) -> Json:
    pod = json.load(send_request("GET", f"/api/v1/namespaces/{NAMESPACE}/pods/{socket.gethostname()}"))
    replica_set_name = pod["metadata"]["ownerReferences"][0]["name"]
    replica_set = json.load(send_request("GET", f"/apis/apps/v1/namespaces/{NAMESPACE}/replicasets/{replica_set_name}"))
    while "awaitColor" in spec and Path("/var/lib/inspector/color").read_text() != spec["awaitColor"]:
        time.sleep(0.01)
    return {
        "args": sys.argv[1:],
        "owner": replica_set["metadata"]["ownerReferences"][0]["kind"],
        "isReady": any(entry["type"] == "Ready" and entry["status"] == "True" for entry in pod["status"]["conditions"]),
        "hasOwnAddress": pod["status"]["podIP"] == os.environ["POD_IP"],
        "caller": json.load(send_request("GET", "/apis/stats.lab.test/v1/callers/me"))["user"],
        "contents": [Path(path).read_text() if Path(path).exists() else "missing" for path in spec.get("read", [])],
        "writable": [is_writable(os.path.expandvars(path)) for path in spec.get("write", [])],
        "variables": [os.environ.get(name, "unset") for name in spec.get("variables", [])],
        "connected": [can_connect(target["host"], target["port"]) for target in spec.get("connect", [])],
    }


def reconcile_probes() -> None:
    for event in map(json.loads, send_request("GET", "/apis/lab.test/v1/probes?watch=true")):
        metadata = event["object"].get("metadata", {})
        if event["type"] == "ADDED":
            path = f"/apis/lab.test/v1/namespaces/{metadata['namespace']}/probes/{metadata['name']}/status"
            send_request("PATCH", path, {"status": inspect_pod(event["object"]["spec"])}).close()


# This fails if the Lease of an earlier run is still there.
lease = {"metadata": {"name": "leader"}, "spec": {"holderIdentity": socket.gethostname(), "leaseDurationSeconds": 600}}
send_request("POST", f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases", lease).close()
own_certificate = rotate_certificate()
server_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
server_context.load_cert_chain(CERTIFICATE_DIRECTORY / "tls.crt", CERTIFICATE_DIRECTORY / "tls.key")
server = ThreadingHTTPServer((os.environ["POD_IP"], 443), RequestHandler)
server.socket = server_context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
threading.Thread(target=server.serve_forever, daemon=True).start()
# Until then only the readiness probe shows that it is not ready.
threading.Timer(0.5, register_webhook, [own_certificate]).start()
while True:
    try:
        reconcile_probes()
    except urllib.error.HTTPError:
        time.sleep(0.05)  # The server's cache for a new kind is still starting, or the Probe has gone.
