{{- $account := .Values.serviceAccount }}
{{- if $account.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "proofmill.serviceAccountName" . | quote }}
  labels: {{- include "proofmill.labels" (list $ "") | nindent 4 }}
  annotations: {{- toYaml $account.annotations | nindent 4 }}
automountServiceAccountToken: false
{{- else if $account.annotations }}
{{- fail "serviceAccount.annotations needs serviceAccount.create" }}
{{- end }}
