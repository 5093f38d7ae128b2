description: A program that is started afresh for each case remembers none, and its death fails only its own.
install:
  - file: ../programs/install.yaml
  - process:
      command: [python3, ../programs/lamps.py, "${{ webhookPort }}", "${{ certDir }}"]
      webhooks: [lamps]
      restart: true
