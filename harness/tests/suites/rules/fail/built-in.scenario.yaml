input: {file: ../pod.yaml}
expect: {denied: {code: 403}}
cases:
  - name: no-service-account
    patch: {spec: {serviceAccountName: clerk}}
  - name: no-priority-class
    patch: {spec: {priorityClassName: urgent}}
  - name: no-runtime-class
    patch: {spec: {runtimeClassName: boxed}}
