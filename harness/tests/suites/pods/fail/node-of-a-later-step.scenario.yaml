nodes: [{name: first}]
input: {file: ../pod.yaml}
expect: {placement: [{fits: [first, second]}]}
then: [{nodes: [{name: second}]}]
