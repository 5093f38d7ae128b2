description: Admission, status and isolation, on two CRDs and a few policies. No program runs.
vars: {wood: oak}
install:
  - file: install
