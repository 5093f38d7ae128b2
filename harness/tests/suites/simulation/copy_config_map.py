"""Prints a copy of the live ConfigMap `first`: copy_config_map.py NAMESPACE."""

import base64
import json
import os
import re
import ssl
import sys
import urllib.request
from pathlib import Path

config = dict(re.findall(r"([\w-]+): (\S+)", Path(os.environ["KUBECONFIG"]).read_text()))
trust = ssl.create_default_context(cadata=base64.b64decode(config["certificate-authority-data"]).decode())
server = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust))
server.addheaders = [("Authorization", f"Bearer {config['token']}")]
first = json.load(server.open(f"{config['server']}/api/v1/namespaces/{sys.argv[1]}/configmaps/first"))
print(json.dumps({**first, "metadata": {"name": "copy"}}))
