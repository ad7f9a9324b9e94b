{{- $us := list $ "migrate" }}
{{- $settings := dict "isMigration" true "resources" (dict "requests" (dict "cpu" "100m" "memory" "128Mi") "limits" (dict "memory" "128Mi")) }}
{{- $hook := dict "helm.sh/hook" (ternary "pre-upgrade" "pre-install,pre-upgrade" .Values.trial.enabled) "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $account := .Values.serviceAccount.name }}
{{- if .Values.serviceAccount.create }}
{{- $account = (include "proofmill.metadata" $us | fromYaml).name }}
# Helm creates the release's ServiceAccount after the hooks have run, so the Job has its own.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "proofmill.metadata" $us | nindent 2 }}
  annotations: {{- merge (dict "helm.sh/hook-weight" "-1") $hook (.Values.serviceAccount.annotations | default dict) | toYaml | nindent 4 }}
automountServiceAccountToken: false
---
{{- end }}
# Helm changes no Deployment until this Job has succeeded. A trial's database does not exist before
# the first install, so in a trial the API runs the migrations.
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "proofmill.metadata" $us | nindent 2 }}
  annotations: {{- toYaml $hook | nindent 4 }}
spec:
  backoffLimit: 3
  template:
    metadata:
      labels: {{- include "proofmill.labels" $us | nindent 8 }}
      {{- include "proofmill.podAnnotations" (list $ .Values.migration) | nindent 6 }}
    spec:
      {{- with $account }}
      serviceAccountName: {{ . | quote }}
      {{- end }}
      {{- include "proofmill.pod" (list $ 65532) | nindent 6 }}
      {{- include "proofmill.placement" .Values.api | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: migrate
          args: [migrate]
          {{- include "proofmill.container" (list $ $settings) | nindent 10 }}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
      volumes: {{- include "proofmill.secretVolume" . | nindent 8 }}
