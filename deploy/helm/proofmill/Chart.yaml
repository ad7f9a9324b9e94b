apiVersion: v2
name: proofmill
description: A zero-knowledge proving service
type: application
version: 0.1.0
appVersion: 0.1.0
# For the sleep that comes before an API replica stops.
kubeVersion: ">=1.30.0-0"
