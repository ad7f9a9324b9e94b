apiVersion: v2
name: proofmill
description: A zero-knowledge proving service
type: application
version: 0.1.0
appVersion: 0.1.0
# Kubernetes 1.30 is needed for the pre-stop sleep of the API pods.
kubeVersion: ">=1.30.0-0"
