nodes: [{name: only}]
cases:
  - name: indexed-job-goes-on-after-a-failed-index
    input: {file: ../../pods/job.yaml}
    patch: {spec: {completionMode: Indexed, completions: 2, backoffLimit: null, backoffLimitPerIndex: 0}}
    then:
      - pods: {phase: Failed}
        expect: {objects: [{kind: Job, status: {failedIndexes: "0", active: 1}}]}
      - pods: {phase: Succeeded}
        expect: {conditions: [{type: Failed, reason: FailedIndexes}]}
  - name: namesake-is-a-new-object
    input: {file: ../../pods/statefulset.yaml}
    patch: {spec: {replicas: 1}}
    then:
      - delete: Pod/store-0
        expect: {conditions: [{of: Pod/store-0, type: Ready, status: True}]}
  - name: quota-is-recounted-after-an-update
    given: {apiVersion: v1, kind: ResourceQuota, metadata: {name: two}, spec: {hard: {pods: 2}}}
    input: {file: ../../pods/deployment.yaml}
    then:
      - update: {patch: {spec: {replicas: 1}}}
      - input: {file: ../../pods/pod.yaml}
