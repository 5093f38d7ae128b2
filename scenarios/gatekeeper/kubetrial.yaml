description: A chart's hook Job goes wherever its release goes.
vars: {subject: fixed}
unfixed:
  vars: {subject: unfixed}
