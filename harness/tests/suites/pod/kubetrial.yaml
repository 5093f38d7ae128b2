description: An operator that works only in a pod. It reports what it finds there in the status of each Probe.
install:
  - file: install.yaml
  - process:
      command: [python3, -B, inspector.py]
      runs: Deployment/inspector
      files: {/opt/inspector: assets}
