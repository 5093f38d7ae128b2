description: The primary container must be one of the pod's, though not the first.
input:
  command: [kubetrial-validators, flyte, "--rules=${{ rules }}"]
  stdin:
    name: train
    podSpec:
      initContainers: [{name: download, image: app}]
      containers: [{name: proxy, image: envoy}, {name: main, image: app}]
cases:
  - name: second-container
    input: {stdin: {primaryContainerName: main}}
    expect:
      objects: [{kind: Pod, metadata: {name: train, annotations: {primary_container_name: main}}}]
  - name: missing
    input: {stdin: {primaryContainerName: trainer}}
    expect:
      denied: {by: command, message: primary container "trainer" is not in}
  - name: init-container
    input: {stdin: {primaryContainerName: download}}
    expect:
      denied: {by: command, message: primary container "download" is not in}
