#!/usr/bin/env bash
# Makes an image from programs of this machine and their libraries, with no base image.
# They go into /bin, and the first is the entry point. An image that is up to date is left alone.
#
#   image.sh IMAGE PROGRAM...
set -euo pipefail
image=$1
shift

programs=()
for program; do
  path=$(type -P "$program") || {
    echo "$image needs the program $program" >&2
    exit 1
  }
  programs+=("$path")
done

# Two runs at once would each replace the other's image.
exec 9<"$0"
flock 9

inputs=$(stat -L -c '%n %s %y' "$0" "${programs[@]}" | sha256sum | cut -c1-16)
earlier=$(docker image inspect --format '{{.Id}} {{index .Config.Labels "kubetrial.inputs"}}' "$image" 2>/dev/null) || true
[[ $earlier == *" $inputs" ]] && exit

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"
mkdir "$root/bin"
mkdir -m 1777 "$root/tmp"
for program in "${programs[@]}"; do
  cp -L "$program" "$root/bin/"
  # A script or a static program has no libraries, and ldd fails on it.
  { ldd "$program" 2>/dev/null || true; } | { grep -o '/[^ ]*' || true; } | xargs -r cp -Lu --parents -t "$root"
done
chmod -R a+rX "$root"

tar -C "$root" --owner=0 --group=0 -c . | docker import \
  --change "ENTRYPOINT [\"/bin/${programs[0]##*/}\"]" \
  --change 'ENV PATH=/bin' \
  --change "LABEL kubetrial.inputs=$inputs" - "$image" >/dev/null
# A container may still run from the earlier image.
[[ $earlier != sha256:* ]] || docker rmi "${earlier%% *}" >/dev/null 2>&1 || true
echo "built $image"
