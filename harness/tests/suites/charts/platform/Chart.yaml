apiVersion: v2
name: platform
version: 1.0.0
