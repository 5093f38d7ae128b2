description: Counts, comparisons, expected files, rights, and the steps that apply, run, drain and change pods.
vars: {slots: 3}
install:
  - template: files/crates.yaml
