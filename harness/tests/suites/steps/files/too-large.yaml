{apiVersion: yard.test/v1, kind: Crate, metadata: {name: one}, spec: {slots: 4}}
---
{apiVersion: yard.test/v1, kind: Crate, metadata: {name: two}, spec: {slots: 5}}
