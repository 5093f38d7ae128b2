input: {file: ../../pods/pod.yaml}
cases:
  - {name: fits, expect: {placement: [{fits: []}]}}
  - {name: unschedulable, expect: {placement: [{unschedulable: true}]}}
