"""Creates an object named `a`. The arguments are its collection's path, its apiVersion and its kind."""

import base64
import json
import os
import re
import ssl
import sys
import urllib.request
from pathlib import Path

path, api_version, kind = sys.argv[1:]
config = dict(re.findall(r"([\w-]+): (\S+)", Path(os.environ["KUBECONFIG"]).read_text()))
context = ssl.create_default_context(cadata=base64.b64decode(config["certificate-authority-data"]).decode())
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context))
body = json.dumps({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}}).encode()
headers = {"Authorization": f"Bearer {config['token']}", "Content-Type": "application/json"}
opener.open(urllib.request.Request(f"{config['server']}/{path}", body, headers))
