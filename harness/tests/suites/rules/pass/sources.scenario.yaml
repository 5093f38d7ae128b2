cases:
  - name: folder-and-glob
    given: {file: ../samples/small.yaml}
    input: {file: "../samples/more/*.json"}
    expect: {objects: [{kind: Shelf, metadata: {name: tall}}]}
  - name: list
    input:
      apiVersion: v1
      kind: List
      items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}, {apiVersion: v1, kind: ConfigMap, metadata: {name: b}}]
    expect: {objects: [{kind: ConfigMap, metadata: {name: a}}, {kind: ConfigMap, metadata: {name: b}}]}
  - name: command
    input: {command: [sh, -c, 'sed "s/pantry/$ROOM/" ../shelf.yaml'], env: {ROOM: hall}}
    expect: {objects: [{kind: Shelf, metadata: {name: hall}}]}
  - name: command-refuses
    input: {command: [sh, -c, "echo no such wood >&2; exit 3"]}
    expect: {denied: no such wood}
  - name: command-refuses-in-a-later-step
    input: {file: ../shelf.yaml}
    then:
      - input: {command: [sh, -c, "echo no such wood >&2; exit 3"]}
        expect: {denied: {by: command, message: no such wood}}
      - delete: Shelf/pantry
