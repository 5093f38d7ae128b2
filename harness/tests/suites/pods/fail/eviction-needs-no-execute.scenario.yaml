nodes: [{name: first}]
input: {file: ../pod.yaml}
expect: {placement: [{eviction: [{taint: "team=data:NoSchedule", after: never}]}]}
