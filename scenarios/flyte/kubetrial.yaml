description: A sidecar task's pod keeps the user's tolerations beside the platform's.
vars: {rules: fixed}
unfixed:
  vars: {rules: unfixed}
