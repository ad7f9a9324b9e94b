{{- if .Values.trial.garage.enabled }}
{{- $name := include "proofmill.name" . }}
{{- $us := list $ "garage" }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "proofmill.metadata" $us | nindent 2 }}
data: {{- (.Files.Glob "files/garage*").AsConfig | nindent 2 }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "proofmill.metadata" $us | nindent 2 }}
spec:
  serviceName: {{ $name }}-garage
  selector:
    matchLabels: {{- include "proofmill.selector" $us | nindent 6 }}
  template:
    metadata:
      labels: {{- include "proofmill.selector" $us | nindent 8 }}
    spec:
      {{- include "proofmill.pod" (list $ 999) | nindent 6 }}
      containers:
        - name: garage
          image: {{ .Values.trial.garage.image | quote }}
          args: [/garage, -c, /config/garage.toml, server]
          {{- include "proofmill.restricted" . | nindent 10 }}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          readinessProbe:
            tcpSocket: {port: 3900}
            periodSeconds: 2
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: data, mountPath: /var/lib/garage}
        # Makes the bucket and its key. It then waits, because Kubernetes restarts a container that ends.
        - name: setup
          {{- include "proofmill.image" (list .Values.image $) | nindent 10 }}
          command: [bash]
          args: [-ec, "trap exit TERM; bash /config/garage-setup.sh; sleep infinity & wait"]
          {{- include "proofmill.restricted" . | nindent 10 }}
          resources:
            requests: {cpu: 1m, memory: 8Mi}
          env:
            - {name: AWS_ACCESS_KEY_ID, value: {{ include "proofmill.garageKeyId" . }}}
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
            - {name: secrets, mountPath: /secrets, readOnly: true}
      volumes:
        - name: config
          configMap: {name: {{ $name }}-garage}
        - name: secrets
          secret:
            secretName: {{ include "proofmill.secretName" . }}
            defaultMode: 288
            items:
              {{- range list "garage-rpc-secret" "garage-admin-token" "garage-s3-secret" }}
              - {key: {{ . }}, path: {{ . }}}
              {{- end }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: {{ .Values.trial.garage.storage }}}
{{- end }}
