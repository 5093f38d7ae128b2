"""A small operator for Greenhouses, with the bugs that its arguments name. It reads before it writes."""

import base64
import http.client
import json
import os
import re
import secrets
import ssl
import sys
import threading
import time
from pathlib import Path
from typing import Any

Json = dict[str, Any]

BUGS = " ".join(sys.argv[1:]).split()
CONFIG = dict(re.findall(r"([\w-]+): (\S+)", Path(os.environ["KUBECONFIG"]).read_text()))
TRUST = ssl.create_default_context(cadata=base64.b64decode(CONFIG["certificate-authority-data"]).decode())
ROOTS = {"ConfigMap": "/api/v1", "Secret": "/api/v1", "Service": "/api/v1", "Deployment": "/apis/apps/v1"}
due: dict[str, Json] = {}
has_work = threading.Condition()


class Refused(Exception):
    pass


def connect() -> http.client.HTTPSConnection:
    return http.client.HTTPSConnection(CONFIG["server"].removeprefix("https://"), context=TRUST)


def send(link: http.client.HTTPSConnection, method: str, path: str, body: Json | None = None) -> Any:
    kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
    headers = {"Authorization": f"Bearer {CONFIG['token']}", "Content-Type": kind}
    link.request(method, path, json.dumps(body) if body else None, headers)
    return link.getresponse()


def call(method: str, path: str, body: Json | None = None) -> Any:
    """Gives `None` for "not found"."""
    response = send(LINK, method, path, body)
    answer = json.load(response)
    if response.status >= 400 and response.status != 404:
        raise Refused(answer["message"])
    return answer if response.status != 404 else None


def deploy(house: Json) -> None:
    meta, spec = house["metadata"], house["spec"]
    owner = {"apiVersion": "garden.test/v1", "kind": "Greenhouse", "name": meta["name"], "uid": meta["uid"]}

    def keep(kind: str, suffix: str, content: Json | None, may_change: bool = True) -> bool:
        """Returns whether it is new."""
        name = meta["name"] + suffix
        folder = f"{ROOTS[kind]}/namespaces/{meta.get('namespace', 'garden')}/{kind.lower()}s"
        wanted = {"metadata": {"name": name, "ownerReferences": [owner]}, **(content or {})}
        live = call("GET", f"{folder}/{name}")
        if live and content is None:
            call("DELETE", f"{folder}/{name}")
        elif live and may_change:
            call("PUT", f"{folder}/{name}", wanted)
        elif content and not live:
            return bool(call("POST", folder, wanted))
        return False

    is_new = keep("Secret", "-key", {"stringData": {"key": secrets.token_hex(8)}}, may_change=False)
    if is_new or "skips-plan" not in BUGS:
        keep("ConfigMap", "-plan", {"data": {"sown": str(time.time()), "for": meta["uid"]}}, may_change=False)
    heater = spec.get("heater")
    if heater is not None or "keeps-heater" not in BUGS:
        fuel = heater["fuel"] if heater is not None and "dies" in BUGS else (heater or {}).get("fuel", "sun")
        keep("ConfigMap", "-heater", None if heater is None else {"data": {"fuel": fuel}})
    if "port" in spec and "needs-rights" in BUGS:
        keep("Service", "", {"spec": {"ports": [{"port": spec["port"]}]}})

    pod = {"containers": [{"name": "gardener", "image": "gardener:1"}], "tolerations": spec.get("tolerations")}
    if "drops-selector" not in BUGS or heater is None:
        pod["nodeSelector"] = spec.get("nodeSelector")
    labels = {"greenhouse": meta["name"]}
    template = {"metadata": {"labels": labels}, "spec": pod}
    keep("Deployment", "", {"spec": {"selector": {"matchLabels": labels}, "template": template}})


def reconcile(house: Json) -> None:
    meta, status = house["metadata"], {"observedGeneration": house["metadata"]["generation"], "error": ""}
    try:
        deploy(house)
    except Refused as refusal:
        status["error"] = "" if "keeps-quiet" in BUGS else str(refusal)
    home = f"/namespaces/{meta['namespace']}" if "namespace" in meta else ""
    call("PATCH", f"/apis/garden.test/v1{home}/greenhouses/{meta['name']}/status", {"status": status})


def watch() -> None:
    generations: dict[str, int] = {}
    while True:
        response = send(connect(), "GET", "/apis/garden.test/v1/greenhouses?watch=true")
        for line in response if response.status == 200 else ():
            event = json.loads(line)
            meta = event["object"].get("metadata", {})
            with has_work:
                if event["type"] == "DELETED":
                    due.pop(meta["uid"], None)
                elif event["type"] != "ERROR" and generations.get(meta["uid"]) != meta["generation"]:
                    generations[meta["uid"]], due[meta["uid"]] = meta["generation"], event["object"]
                    has_work.notify()
        time.sleep(0.05)  # The server refuses a watch while its cache for a new kind is starting.


if "never-starts" in BUGS:
    sys.exit("the boiler is out")
LINK = connect()
threading.Thread(target=watch, daemon=True).start()
while True:
    with has_work:
        has_work.wait_for(lambda: due)
        next_house = due.pop(next(iter(due)))
    reconcile(next_house)
