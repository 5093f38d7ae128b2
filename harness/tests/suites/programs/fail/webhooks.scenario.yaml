input: {file: ../lamp.yaml}
cases:
  - name: panic
    patch: {spec: {fault: panic}}
    expect: {denied: too bright}
  - name: broken-one-admits-nothing
    patch: {spec: {fault: hang-up}}
    expect: {admitted: true}
  - name: broken-one-denies-nothing
    patch: {spec: {fault: hang-up}}
    expect: {denied: {code: 500}}
  - name: conversion-fails
    patch: {apiVersion: shop.test/v1alpha1}
    expect: {denied: power is missing}
