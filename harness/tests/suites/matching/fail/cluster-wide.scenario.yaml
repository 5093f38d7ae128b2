input: {file: ../tank.yaml}
cases:
  - name: built-in
    expect: {absent: [{kind: ClusterRole, metadata: {name: view}}], for: 100ms, within: 200ms}
  - name: installed
    expect: {absent: [{kind: CustomResourceDefinition, metadata: {name: tanks.depot.test}}], for: 100ms, within: 200ms}
  - name: namespace
    expect: {absent: [{kind: Namespace, metadata: {name: {$exactly: kube-system}}}], for: 100ms, within: 200ms}
