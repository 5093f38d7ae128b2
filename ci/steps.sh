# shellcheck shell=bash
# Sourced by scripts that run timed steps. A failed step does not stop the later ones; `finish` fails for it.

# shellcheck disable=SC2034 # For the scripts that source this.
kubetrial=${CARGO_TARGET_DIR:-target}/debug/kubetrial
step_lines=()
step_status=0

# step NAME COMMAND...: fails if the command does, so its callers run without `set -e`.
step() {
  local name=$1 started=$SECONDS outcome=ok
  shift
  printf '\n=== %s: %s\n' "$name" "$*"
  "$@" </dev/null || { outcome=FAILED step_status=1; }
  step_lines+=("$(printf '%-8s %4d s  %s' "$outcome" $((SECONDS - started)) "$name")")
  printf '=== %s\n' "${step_lines[${#step_lines[@]} - 1]}"
  [[ $outcome == ok ]]
}

# skip NAME REASON
skip() {
  step_lines+=("$(printf '%-16s %s: %s' skipped "$1" "$2")")
}

finish() {
  printf '\n'
  printf '%s\n' "${step_lines[@]}"
  printf '%-8s %4d s\n' total "$SECONDS"
  exit "$step_status"
}
