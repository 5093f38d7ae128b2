input: {file: ../probe.yaml}
cases:
  - name: identity
    expect:
      handled: true
      objects:
        - kind: Probe
          status: {args: {$exactly: [--leader-elect, "--bind-address=:443"]}, owner: Deployment, isReady: true, hasOwnAddress: true}
  - name: api-service
    expect: {objects: [{kind: Probe, status: {caller: "system:serviceaccount:lab:inspector"}}]}
  - name: files
    patch: {spec: {read: [/opt/inspector/motto.txt, /color.txt, /var/lib/inspector/color, /run/secrets/kubernetes.io/serviceaccount/namespace]}}
    expect: {objects: [{kind: Probe, status: {contents: {$exactly: ["from the image\n", red, red, lab]}}}]}
  - name: writable-paths
    patch: {spec: {write: [/scratch/a, /tmp/a, $HOME/a, /var/lib/inspector/a, /color.txt, /usr/kubetrial-test]}}
    expect: {objects: [{kind: Probe, status: {writable: {$exactly: [true, true, true, false, false, false]}}}]}
  - name: no-variable-of-the-user
    description: Cargo sets this one for every test.
    patch: {spec: {variables: [CARGO_MANIFEST_DIR]}}
    expect: {objects: [{kind: Probe, status: {variables: [unset]}}]}
  - name: live-volume
    description: As under a kubelet, a `subPath` keeps its content.
    given: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: lab}, data: {color: blue}}
    patch: {spec: {awaitColor: blue, read: [/var/lib/inspector/color, /color.txt]}}
    expect: {objects: [{kind: Probe, status: {contents: {$exactly: [blue, red]}}}]}
  - name: own-webhook
    patch: {spec: {webhook: deny}}
    expect: {denied: {by: webhook, message: denied on request}}
  - name: leads-after-a-restart
    interrupt: true
    expect: {objects: [{kind: Probe, status: {owner: Deployment}}]}
  - name: own-pod-is-on-no-node
    nodes: [{name: only}]
    expect:
      objects: [{kind: Probe, status: {isReady: true}}]
      absent: [{kind: Pod, metadata: {namespace: lab}}, {kind: Event, type: Warning, metadata: {namespace: lab}}]
      for: 2s
