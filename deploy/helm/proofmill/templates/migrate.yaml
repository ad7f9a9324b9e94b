{{- $us := list $ "migrate" }}
{{- $settings := dict "resources" (dict "requests" (dict "cpu" "100m" "memory" "128Mi") "limits" (dict "memory" "128Mi")) }}
# Helm changes no Deployment until this Job has succeeded. A trial's database does not exist before
# the first install, so in a trial the API runs the migrations.
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "proofmill.metadata" $us | nindent 2 }}
  annotations:
    helm.sh/hook: {{ ternary "pre-upgrade" "pre-install,pre-upgrade" .Values.trial.enabled }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    metadata:
      labels: {{- include "proofmill.labels" $us | nindent 8 }}
    spec:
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
