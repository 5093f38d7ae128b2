description: A program with the settings, the rights and the webhook of its Deployment, which it reports in each Mirror.
install:
  - file: install.yaml
  - process:
      command: [python3, mirror.py]
      env: {MOOD: own}
      runs: {workload: Deployment/mirror, container: main}
