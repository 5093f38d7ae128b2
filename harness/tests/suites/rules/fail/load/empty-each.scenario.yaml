each: ../../samples/*.toml
expect: {admitted: true}
