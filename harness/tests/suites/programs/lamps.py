"""A small operator for Lamps, which misbehaves as a Lamp's `spec.fault` says: lamps.py PORT CERT_DIR."""

import base64
import itertools
import json
import os
import re
import ssl
import sys
import threading
import time
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]

KUBECONFIG = dict(re.findall(r"([\w-]+): (\S+)", Path(os.environ["KUBECONFIG"]).read_text()))
TRUST = ssl.create_default_context(cadata=base64.b64decode(KUBECONFIG["certificate-authority-data"]).decode())
SERVER = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=TRUST))
lamps_seen: set[str] = set()


def call(method: str, path: str, body: Json | None = None) -> Any:
    kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
    headers = {"Authorization": f"Bearer {KUBECONFIG['token']}", "Content-Type": kind}
    data = json.dumps(body).encode() if body else None
    return SERVER.open(urllib.request.Request(KUBECONFIG["server"] + path, data, headers, method=method))


def write(method: str, path: str, body: Json) -> bool:
    try:
        call(method, path, body).close()
    except urllib.error.HTTPError:
        return False
    return True


def check(request: Json) -> Json:
    spec = (request.get("object") or request["oldObject"])["spec"]
    if request["operation"] == "DELETE":
        return {"allowed": not spec.get("bolted"), "status": {"message": "it is bolted down"}}
    if spec.get("fault") == "panic":
        return {"allowed": False, "status": {"code": 500, "message": "panic: too bright [recovered]"}}
    if spec["watts"] > 100:
        cause = {"field": "spec.watts", "reason": "FieldValueInvalid", "message": "too bright"}
        status = {"code": 422, "reason": "Invalid", "message": "spec.watts: too bright", "details": {"causes": [cause]}}
        return {"allowed": False, "status": status}
    return {"allowed": True, "warnings": ["too dim to read by"] if spec["watts"] < 10 else []}


def default(_request: Json) -> Json:
    patch = json.dumps([{"op": "add", "path": "/spec/shade", "value": "linen"}])
    return {"allowed": True, "patchType": "JSONPatch", "patch": base64.b64encode(patch.encode()).decode()}


def convert(request: Json) -> Json:
    old, new = ("power", "watts") if request["desiredAPIVersion"].endswith("/v1") else ("watts", "power")
    for lamp in request["objects"]:
        if old not in lamp["spec"]:
            return {"result": {"status": "Failed", "message": f"{old} is missing"}}
        lamp["apiVersion"] = request["desiredAPIVersion"]
        lamp["spec"][new] = lamp["spec"].pop(old)
    return {"result": {"status": "Success"}, "convertedObjects": request["objects"]}


class Webhooks(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        answer = {"/check": check, "/default": default, "/convert": convert}[self.path.split("?")[0]]
        if answer is check and (request.get("object") or {}).get("spec", {}).get("fault") == "hang-up":
            return
        body = json.dumps(review | {"response": {"uid": request["uid"]} | answer(request)}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


def reconcile(lamp: Json) -> None:
    metadata, spec = lamp["metadata"], lamp["spec"]
    name, namespace, fault = metadata["name"], metadata["namespace"], spec.get("fault")
    owner = {"apiVersion": "shop.test/v1", "kind": "Lamp", "name": name, "uid": metadata["uid"]}
    lamps_seen.add(metadata["uid"])

    def light(status: str, **more: Any) -> bool:
        lit = {"type": "Lit", "status": status, "observedGeneration": metadata["generation"]}
        body = {"status": {"conditions": [lit], "lampsSeen": len(lamps_seen), **more}}
        return write("PATCH", f"/apis/shop.test/v1/namespaces/{namespace}/lamps/{name}/status", body)

    if fault == "exit":
        print("the fuse has blown", file=sys.stderr, flush=True)
        os._exit(7)
    if fault == "litter":
        write("POST", "/api/v1/namespaces/default/configmaps", {"metadata": {"name": "litter"}})
    for number in range(spec.get("bulbs", 0)):
        child = {"name": f"{name}-{number}", "ownerReferences": [owner | {"controller": True}]}
        bulb = {"metadata": child, "spec": {"containers": [{"name": "bulb", "image": "bulb"}]}}
        write("POST", f"/api/v1/namespaces/{namespace}/pods", bulb)
    event = {"metadata": {"generateName": f"{name}."}, "involvedObject": owner | {"namespace": namespace}}
    wired = {"reason": "Wired", "message": f"{spec['watts']} W"}
    write("POST", f"/api/v1/namespaces/{namespace}/events", event | wired)
    light("True" if spec["watts"] else "False")
    for tick in itertools.count() if fault in ("flicker", "busy") else ():
        time.sleep(0.01)
        if not light("False" if fault == "flicker" and tick % 2 else "True", tick=tick):
            return


def control() -> None:
    reconciled: dict[str, int] = {}
    while True:
        try:
            for line in call("GET", "/apis/shop.test/v1/lamps?watch=true"):
                change = json.loads(line)
                metadata = change["object"]["metadata"]
                is_live = change["type"] in ("ADDED", "MODIFIED")
                if is_live and reconciled.get(metadata["uid"]) != metadata["generation"]:
                    reconciled[metadata["uid"]] = metadata["generation"]
                    threading.Thread(target=reconcile, args=(change["object"],)).start()
        except urllib.error.HTTPError:
            time.sleep(0.05)  # The server's cache for a new kind is still starting.


class Server(ThreadingHTTPServer):
    request_queue_size = 128


tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(Path(sys.argv[2], "tls.crt"), Path(sys.argv[2], "tls.key"))
webhooks = Server(("127.0.0.1", int(sys.argv[1])), Webhooks)
webhooks.socket = tls.wrap_socket(webhooks.socket, server_side=True, do_handshake_on_connect=False)
threading.Thread(target=control, daemon=True).start()
webhooks.serve_forever()
