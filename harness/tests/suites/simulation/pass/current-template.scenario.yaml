description: While old pods go on serving, `fits` tells that the new ones can run nowhere.
nodes: [{name: gpu, taints: ["gpu:NoSchedule"]}]
input: {file: ../../pods/deployment.yaml}
patch: {spec: {template: {spec: {tolerations: [{key: gpu, operator: Exists}]}}}}
expect: {placement: [{fits: [gpu]}]}
then:
  - update: {patch: {spec: {template: {spec: {tolerations: null}}}}}
    expect: {placement: [{fits: [], count: 3}]}
