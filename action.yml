name: kubetrial
description: Run kubetrial scenarios on a real Kubernetes control plane, and put kubetrial on the PATH. Linux only.
branding: {icon: check-circle, color: blue}

inputs:
  paths:
    description: Suite folders or scenario files, one on each line. For `diff`, the old CRDs and then the new.
    default: .
  command:
    description: "`run`, `explore`, `prove`, `coverage` or `diff`; `none` only installs kubetrial."
    default: run
  kubernetes:
    description: The Kubernetes version, in quotes, as in "1.33". By default, each suite's own.
    default: ""
  args:
    description: Further options, split at white space, as in `--junit report.xml --shard 1/2`.
    default: ""

runs:
  using: composite
  steps:
    - id: key
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/ci/action" key
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_KUBERNETES: ${{ inputs.kubernetes }}
        INPUT_ARGS: ${{ inputs.args }}
    # Pinned by commit, as some organisations require that of nested actions too.
    - id: cache
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/kubetrial
        key: ${{ steps.key.outputs.key }}
    - id: install
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/ci/action" install
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
    - shell: bash
      run: bash "$GITHUB_ACTION_PATH/ci/action" allow-user-namespaces
    - if: inputs.command != 'none'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/ci/action" run
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_KUBERNETES: ${{ inputs.kubernetes }}
        INPUT_ARGS: ${{ inputs.args }}
    # Saved here, and not when the job ends, so that a run with a failing case is cached too.
    - if: ${{ !cancelled() && steps.install.outcome == 'success' && steps.cache.outputs.cache-hit != 'true' }}
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/kubetrial
        key: ${{ steps.key.outputs.key }}
