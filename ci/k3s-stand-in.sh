#!/usr/bin/env bash
# Builds the image kubetrial-k3s-stand-in, which answers to k3s's command line with the pinned
# Kubernetes programs. It needs no registry, so the k3s backend can be tested where none is reached.
#
#   ci/k3s-stand-in.sh [VERSION]
#   ci/k3s-stand-in.sh ETCD KUBE-APISERVER KUBE-SCHEDULER KUBE-CONTROLLER-MANAGER
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)

if (($# == 4)); then
  servers=("$@")
else
  cd "$here/.."
  # With --workspace, this shares its dependencies' builds with the tests.
  "${CARGO:-cargo}" build --quiet --workspace --example server-paths
  paths=$("${CARGO_TARGET_DIR:-target}/debug/examples/server-paths" "$@")
  mapfile -t servers <<<"$paths"
fi

exec "$here/k3s-stand-in/image.sh" kubetrial-k3s-stand-in "$here/k3s-stand-in/k3s" "${servers[@]}" \
  bash base64 curl mkdir openssl sleep
