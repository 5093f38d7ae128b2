description: The readiness gate runs on the bundle's healthy system nodes, or fails by a deadline.
vars: {rules: fixed}
unfixed:
  - vars: {rules: unfixed}      # no placement and no deadline
  - vars: {rules: first-draft}  # tolerates everything unless told otherwise
