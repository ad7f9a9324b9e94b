apiVersion: 1
providers:
  - name: proofmill
    type: file
    options:
      path: /dashboards
