# The annotations of the Secret that the Deployment reads, of its ServiceAccount, and of that account's RoleBinding.
secret: {}
account: {}
binding: {}
# The annotations of a Job that reads the same Secret. Without any there is no Job.
job: {}
# The resource, such as `pods`, that the chart's own policy denies.
deny: ""
# The annotations of a custom resource whose CRD is a template. Without any there is neither.
widget: {}
# `Pod` or `Deployment`: the workload that uses the chart's own RuntimeClass.
sandboxed: ""
