input: {file: ../../shelf.yaml}
expect: {admitted: true}
---
input: {file: ../../shelf.yaml}
expect: {denied: tip over}
