description: A gate that never starts fails its Job, before Helm stops waiting 5 minutes after the maximum wait.
links: [https://github.com/NVIDIA/aicr/pull/2992]
input: {env: {VALIDATOR_RULES: "${{ rules }}"}}
cases:
  - name: pending-gate-fails
    tags: [regression]
    nodes: [{name: gpu, taints: ["nvidia.com/gpu:NoSchedule"]}]
    input: {command: [kubetrial-validators, aicr, --max-wait=1s, --deadline-buffer=0s]}
    expect:
      conditions: [{type: Failed, status: True, reason: DeadlineExceeded}]
      within: 10s  # The Job controller needs about 3 s, whatever --timeout says.
  - name: follows-the-maximum-wait
    tags: [regression]
    input: {command: [kubetrial-validators, aicr, --max-wait=10m]}
    expect:
      objects: [{kind: Job, spec: {activeDeadlineSeconds: 780}}]
  - name: buffer-inside-the-margin
    input: {command: [kubetrial-validators, aicr, --deadline-buffer=4m59s]}
    expect: {admitted: true}
  - name: buffer-at-the-margin
    input: {command: [kubetrial-validators, aicr, --deadline-buffer=5m]}
    expect:
      denied: {by: command, message: "INVALID_REQUEST: --deadline-buffer must be below"}
