input: {file: ../probe.yaml}
expect: {objects: [{kind: Probe, status: {connected: [true]}}], within: 3s}
cases:
  - name: no-route
    patch: {spec: {connect: [{host: 192.0.2.1, port: 6379}]}}
  - name: no-dns
    patch: {spec: {connect: [{host: cloud.invalid, port: 443}]}}
  - name: port-is-not-forwarded
    patch: {spec: {connect: [{host: localhost, port: 4566}]}}
  - name: broken-webhook-admits-nothing
    description: The operator registers it with the failure policy Ignore.
    patch: {spec: {webhook: crash}}
    expect: {admitted: true}
