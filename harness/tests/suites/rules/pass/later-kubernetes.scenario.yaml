requires: {kubernetes: ">=2.0"}
input: {file: ../shelf.yaml}
expect: {denied: this case never runs}
