#!/usr/bin/env bash
# Starts a scenario, and its suite if that is new. Overwrites nothing.
set -euo pipefail -o noclobber

fail() {
  echo "error: $1" >&2
  exit 2
}

# suite_folders FOLDER [FIND_OPTION...]
suite_folders() {
  [[ ! -d $1 ]] || find "$@" \( -name kubetrial.yaml -o -name kubetrial.yml -o -name kubetrial.json \) -exec dirname {} \;
}

[[ $# -eq 2 ]] || fail "usage: new-scenario.sh SUITE NAME, as in: new-scenario.sh kuberay/webhook empty-group"
suite=${1#scenarios/}
suite=${suite%/}
name=$2
word='[[:alnum:]][[:alnum:]_-]*'
[[ $suite =~ ^$word(/$word)*$ ]] || fail "SUITE is a folder below scenarios/, of letters, digits, - and _, not '$1'"
[[ $name =~ ^$word$ ]] || fail "NAME is of letters, digits, - and _, not '$name'"

cd "$(dirname "$0")"
# A nested suite may be given by its name, as test names show it: kuberay-webhook.
while IFS= read -r folder; do
  folder=${folder#./}
  if [[ ${folder//\//-} == "$suite" ]]; then suite=$folder; fi
done < <(suite_folders .)

for taken in "$suite/$name".scenario.{yaml,yml,json}; do
  [[ ! -e $taken ]] || fail "scenarios/$taken exists already"
done

if [[ -z $(suite_folders "$suite" -maxdepth 1) ]]; then
  [[ ! $suite =~ ^(src|tests)(/|$) ]] || fail "scenarios/$suite is for Rust code; choose another name"
  inner=$(suite_folders "$suite" | sort | xargs)
  [[ -z $inner ]] || fail "scenarios/$suite is not a suite, but holds these: $inner"
  mkdir -p "$suite"
  cat >"$suite/kubetrial.yaml" <<EOF
name: "${suite//\//-}"
description: TODO say in one sentence what holds once the bug is fixed.
vars: {subject: fixed}
# For a CRD or a policy, write fixed.yaml and unfixed.yaml beside this file, and uncomment:
# install:
#   - file: \${{ subject }}.yaml
unfixed:
  vars: {subject: unfixed}
EOF
  echo "wrote scenarios/$suite/kubetrial.yaml"
fi

cat >"$suite/$name.scenario.yaml" <<'EOF'
description: TODO say in one sentence what should happen.
# links: [the address of the bug report]
tags: [regression]
# TODO put the object from the bug report here. `file`, `helm`, `kustomize` and `command` work too.
input:
  apiVersion: v1
  kind: ConfigMap
  metadata: {name: todo}
# TODO say what happens once the bug is fixed: `denied`, `conditions`, `events`, `objects` or `placement`.
expect:
  denied: TODO fill in this scenario; CONTRIBUTING.md shows how
EOF
echo "wrote scenarios/$suite/$name.scenario.yaml"
echo "Fill in each TODO, then: cargo run -p kubetrial -- prove scenarios/$suite"
