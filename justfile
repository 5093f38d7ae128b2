# Arguments reach a recipe as "$@", and are never read as shell.
set positional-arguments

[private]
default:
    @just --list --unsorted

# Run every test, the scenarios included
test *args:
    cargo test --workspace "$@"

# Run the quick tests that need no cluster and no download
test-fast *args:
    cargo test --workspace --offline --lib --test conversion --test format --test variants --test witness -- \
        --skip real_programs --skip program::ready --skip host::net --skip ten_thousand_cases "$@"

# Run the scenarios; a word chooses cases by name
scenarios *args:
    cargo test --workspace --test scenarios -- "$@"

# Check formatting, clippy, rustdoc, the dependencies, the scripts and the workflows
lint:
    ci/lint

# Start a scenario, and its suite if that is new
new-scenario suite name:
    @scenarios/new-scenario.sh "$1" "$2"

# Run every pinned version and these further backends, prove, mutate, and write target/nightly/report.html
nightly *backends: build
    ci/nightly "$@"

# Test NVIDIA's GPU Operator: the chart of its source tree, and an image of it (by default the chart's)
upstream-gpu-operator source *image: build
    ci/upstream-gpu-operator "${CARGO_TARGET_DIR:-target}/debug/kubetrial" "$@"

# Count wrong verdicts over many shuffled runs
soak *args:
    ci/soak "$@"

# Time kubetrial against bare requests and kubectl
bench *args:
    ci/bench "$@"

# Build the image kubetrial-k3s-stand-in
k3s-stand-in *version:
    ci/k3s-stand-in.sh "$@"

# Builds the programs with the features that the tests use, so that no dependency is compiled twice.
[private]
build:
    cargo test --workspace --no-run
