nodeSelector: {}
tolerations: []
upgradeCRDs: {enabled: true}
# `unfixed` renders the hook as it was before the fix.
subject: fixed
