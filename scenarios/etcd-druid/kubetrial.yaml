description: An Etcd's storage class cannot change, not even by removing it first.
vars: {subject: fixed}
install:
  - file: ${{ subject }}.yaml
unfixed:
  vars: {subject: unfixed}
