input: {file: ../../shelf.yaml}
patch: {spec: {note: "${{ timber }}"}}
expect: {admitted: true}
