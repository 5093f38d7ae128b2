apiVersion: v2
name: gatekeeper
description: Just enough of a chart to show a hook that is left behind.
version: 0.1.0
