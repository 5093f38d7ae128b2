apiVersion: v2
name: jar
version: 1.0.0
