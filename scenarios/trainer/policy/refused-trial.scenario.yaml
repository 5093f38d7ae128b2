description: No rule checks the template's labels, so the trial is refused. The job must then fail, and say why.
tags: [regression]
input: {file: ../job.yaml}
patch: {spec: {trainJobTemplate: {metadata: {labels: {team: computer vision}}}}}
expect:
  handled: true
  conditions: [{type: Failed, status: True, reason: TrialRefused, message: metadata.labels}]
  absent: [{kind: TrainJob}]
