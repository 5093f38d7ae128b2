cases:
  - name: helm
    input: {helm: {chart: chart, release: gift, namespace: cellar, valuesFiles: values.yaml, values: {size: 3}}}
    expect: {objects: [{kind: Jar, metadata: {name: gift}, spec: {size: 3, label: file-cellar}}]}
  - name: kustomize
    input: {kustomize: overlay}
    expect: {objects: [{kind: Jar, metadata: {name: my-jar}}]}
  - name: command
    input:
      command: [sh, -c, 'sed "s/NAME/$NAME/"']
      env: {NAME: piped}
      stdin: {apiVersion: v1, kind: ConfigMap, metadata: {name: NAME}, data: {here: "${{ namespace }}", raw: "$${{ x }}"}}
    expect: {objects: [{kind: ConfigMap, metadata: {name: piped}, data: {here: "${{ namespace }}", raw: {$regex: '^\$\{\{ x'}}}]}
  - name: refusing-command
    input: {command: [sh, -c, "echo no lid >&2; exit 1"]}
    expect: {denied: {by: command, message: no lid}}
