{{- $us := list $ "metrics" }}
{{- $metadata := include "proofmill.metadata" $us | fromYaml | merge (dict "labels" (deepCopy .Values.monitoring.labels)) }}
apiVersion: v1
kind: Service
metadata: {{- include "proofmill.metadata" $us | nindent 2 }}
spec:
  clusterIP: None
  # Scrape unready pods too: metrics matter most when a pod cannot reach the database.
  publishNotReadyAddresses: true
  selector:
    {{- include "proofmill.selector" (list $ "") | nindent 4 }}
    proofmill/metrics: "true"
  ports:
    - {name: metrics, port: 9464, targetPort: metrics}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "proofmill.selector" $us | nindent 6 }}
  endpoints:
    - {port: metrics, interval: 15s}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- toYaml $metadata | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yml" | nindent 2 }}
{{- end }}
