each: ["../samples/**/*.*", "!../samples/**/too-*"]
expect: {admitted: true}
