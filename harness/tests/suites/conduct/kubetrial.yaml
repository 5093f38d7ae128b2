description: One operator serves healthy and faulty Kennels at once, and each case takes only its own blame.
install:
  - file: install.yaml
  - process:
      command: [python3, -B, kennels.py]
      runs: Deployment/kennels
