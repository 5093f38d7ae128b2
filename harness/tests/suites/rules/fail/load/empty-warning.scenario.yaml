input: {file: ../../shelf.yaml}
patch: {spec: {boards: 0}}
expect: {warnings: [""]}
