size: 1
label: default
