size: 2
label: file
