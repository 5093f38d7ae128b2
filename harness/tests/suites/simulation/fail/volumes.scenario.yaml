nodes: [{name: only}]
input: {file: ../../pods/pod-with-claim.yaml}
target: PersistentVolumeClaim/disk
expect: {placement: [{fits: [only]}], within: 1500ms}
cases:
  - {name: provisioning-is-off, patch: {spec: {storageClassName: ""}}}
  - {name: selector, patch: {spec: {storageClassName: null, selector: {matchLabels: {speed: high}}}}}
