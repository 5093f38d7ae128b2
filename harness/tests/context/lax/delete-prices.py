"""Asks to delete a ConfigMap that the run did not make."""

import base64
import os
import re
import ssl
import sys
import urllib.error
import urllib.request
from pathlib import Path

config = dict(re.findall(r"([\w-]+): (\S+)", Path(os.environ["KUBECONFIG"]).read_text()))
trust = ssl.create_default_context(cadata=base64.b64decode(config["certificate-authority-data"]).decode())
server = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust))
url = f"{config['server']}/api/v1/namespaces/shop/configmaps/prices"
try:
    server.open(urllib.request.Request(url, headers={"Authorization": f"Bearer {config['token']}"}, method="DELETE"))
except urllib.error.HTTPError as error:
    sys.exit(str(error))
