description: An operator as a program, with admission and conversion webhooks and a controller.
install:
  - file: install.yaml
  - process:
      command: [python3, lamps.py, "${{ webhookPort }}", "${{ certDir }}"]
      webhooks: true
