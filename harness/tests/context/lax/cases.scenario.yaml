input: {file: ../full-shelf.yaml}
cases:
  - {name: no-policy, expect: {admitted: true}}
  - name: refused-command
    then:
      - input: {command: [python3, -B, delete-prices.py]}
        expect: {denied: {by: command, message: HTTP Error}}
