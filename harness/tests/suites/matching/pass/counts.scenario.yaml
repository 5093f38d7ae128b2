input: {file: ../deployment.yaml}
cases:
  - name: left-out
    expect:
      objects:
        - {kind: Deployment, status: {replicas: 1, readyReplicas: 0, availableReplicas: null}}
  - name: running-is-no-exit
    nodes: [{name: worker}]
    expect:
      objects: [{kind: Deployment, status: {readyReplicas: {$not: 0}, unavailableReplicas: 0}}]
      absent: [{kind: Pod, status: {containerStatuses: [{state: {terminated: {exitCode: 0}}}]}}]
