{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
# Applies to every pod of the release. Traffic that no policy here allows is refused.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "proofmill.metadata" (list $ "") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "proofmill.selector" (list $ "") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: {{- toYaml $policy.scrapers | nindent 8 }}
      ports:
        - port: 9464
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
    - to: {{- toYaml $policy.egress.to | nindent 8 }}
      ports:
        {{- range $policy.egress.ports }}
        - port: {{ int . }}
        {{- end }}
        {{- with include "proofmill.objectStore" . | fromYaml }}
        {{- $endpoint := urlParse (.AWS_ENDPOINT | default "https://") }}
        - port: {{ regexFind ":[0-9]+$" $endpoint.host | trimPrefix ":" | default (ternary 80 443 (eq $endpoint.scheme "http")) }}
        {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "proofmill.metadata" (list $ "api") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "proofmill.selector" (list $ "api") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from: {{- toYaml $policy.clients | nindent 8 }}
      ports:
        - port: 50051
{{- if .Values.trial.enabled }}
{{- range $server, $port := include "proofmill.trialPorts" . | fromYaml }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "proofmill.metadata" (list $ $server) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "proofmill.selector" (list $ $server) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "proofmill.selector" (list $ "") | nindent 14 }}
      ports:
        - port: {{ $port }}
{{- end }}
{{- end }}
{{- end }}
