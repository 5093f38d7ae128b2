#!/usr/bin/env bash
# Runs our suites on the upstream projects' own CRDs, and their samples on our CRDs and programs.
# UPSTREAM_DIR holds PROJECT/crds and PROJECT/samples; see docs/validators.md.
set -euo pipefail

if [[ $# -ne 2 || ! -d $2 ]]; then
  echo "usage: check-upstream.sh KUBETRIAL UPSTREAM_DIR" >&2
  exit 2
fi
kubetrial=$1
upstream=$(cd "$2" && pwd)
scenarios=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Upstream's OptimizationJob CRD with our two rules beside those of its spec.
# The API server refuses to install it unless they fit the CEL cost budget.
rules=$(sed -n '/# The fix starts/,/# The fix ends/s/^    //p' "$scenarios/trainer/crd/optimizationjobs.yaml")
RULES=$rules awk '
  { print }
  /^            x-kubernetes-validations:$/ && !added++ { print ENVIRON["RULES"] }
' "$upstream"/trainer/crds/*optimizationjobs.yaml >"$scratch/optimizationjobs.yaml"

# The same suites with upstream's samples in place of their scenarios.
samples=$scratch/samples
mkdir "$samples"
cp -R "$scenarios"/{gpu-operator,kuberay} "$samples"
find "$samples" -name '*.scenario.*' -delete

# each_sample SUITE KEYS: KEYS are the rest of the scenario.
each_sample() {
  ln -s "$upstream/${1%%/*}/samples" "$samples/$1/upstream"
  printf 'each: "upstream/*"\n%s\n' "$2" >"$samples/$1/sample.scenario.yaml"
}
each_sample gpu-operator 'expect: {handled: true, conditions: [{type: Ready, status: True}]}'
each_sample kuberay/webhook 'expect: {admitted: true}'
# One sample leaves its ServiceAccount to the reader.
each_sample kuberay/controller '
given: {apiVersion: v1, kind: ServiceAccount, metadata: {name: my-ksa}}
expect:
  handled: true
  objects:
    - {kind: RayCluster, status: {observedGeneration: 1, reason: null}}
    - {kind: Pod, metadata: {labels: {ray.io/node-type: head}}}'

status=0
for folder in "$upstream"/*/samples; do
  project=$(basename "$(dirname "$folder")")
  if [[ -d $scenarios/$project && ! -d $samples/$project ]]; then
    echo "error: $folder is tried on no suite; add it to check-upstream.sh" >&2
    status=1
  fi
done

run() { "$kubetrial" run "$@" || status=$?; }
run "$samples"
run "$scenarios/trainer" --var "crds=$upstream/trainer/crds" --var "crd=$scratch/optimizationjobs.yaml"
run "$scenarios/gpu-operator" --var "crds=$upstream/gpu-operator/crds"
run "$scenarios/kuberay" --var "crds=$upstream/kuberay/crds"
run "$samples/kuberay/webhook" --var "crds=$upstream/kuberay/crds"
exit "$status"
