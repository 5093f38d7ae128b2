"""Sends one request to the cluster of KUBECONFIG, with standard input as its body: `api.py METHOD PATH`."""

import base64
import os
import re
import ssl
import sys
import urllib.error
import urllib.request
from pathlib import Path

method, path = sys.argv[1:]
config = dict(re.findall(r"([\w-]+): (\S+)", Path(os.environ["KUBECONFIG"]).read_text()))
trust = ssl.create_default_context(cadata=base64.b64decode(config["certificate-authority-data"]).decode())
server = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust))
kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
headers = {"Authorization": f"Bearer {config['token']}", "Content-Type": kind}
request = urllib.request.Request(config["server"] + path, sys.stdin.buffer.read() or None, headers, method=method)
try:
    print(server.open(request).read().decode())
except urllib.error.HTTPError as refusal:
    sys.exit(refusal.read().decode())
