input: {file: ../../samples/more/too-tall.yaml}
expect: {denied: {}}
