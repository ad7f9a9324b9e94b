{{- if .Values.trial.enabled }}
{{- $name := include "proofmill.name" . }}
{{- $secret := include "proofmill.secretName" . }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace $secret).data | default dict }}
{{- $made := dict }}
{{- range list "postgres-password" "redis-password" "seal-key" "garage-rpc-secret" "garage-admin-token" "garage-s3-secret" }}
{{- $_ := set $made . (get $kept . | b64dec | default (randBytes 32 | sha256sum)) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "proofmill.metadata" (list $ "trial") | nindent 2 }}
  annotations:
    # Keep this Secret, because the database's volume outlives the release and is useless without
    # it.
    helm.sh/resource-policy: keep
data:
  {{- range $key, $value := $made }}
  {{ $key }}: {{ b64enc $value }}
  {{- end }}
  database-url: {{ printf "postgres://proofmill:%s@%s-postgres/proofmill" (get $made "postgres-password") $name | b64enc }}
  redis-url: {{ printf "redis://:%s@%s-redis" (get $made "redis-password") $name | b64enc }}
  redis.conf: {{ printf "requirepass %s\nsave \"\"\n" (get $made "redis-password") | b64enc }}
{{- range $server, $port := include "proofmill.trialPorts" . | fromYaml }}
---
apiVersion: v1
kind: Service
metadata: {{- include "proofmill.metadata" (list $ $server) | nindent 2 }}
spec:
  selector: {{- include "proofmill.selector" (list $ $server) | nindent 4 }}
  ports:
    - port: {{ $port }}
{{- end }}
---
{{- $us := list $ "postgres" }}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "proofmill.metadata" $us | nindent 2 }}
spec:
  serviceName: {{ $name }}-postgres
  selector:
    matchLabels: {{- include "proofmill.selector" $us | nindent 6 }}
  template:
    metadata:
      labels: {{- include "proofmill.selector" $us | nindent 8 }}
    spec:
      {{- include "proofmill.pod" (list $ 999) | nindent 6 }}
      containers:
        - name: postgres
          image: {{ .Values.trial.postgresImage | quote }}
          args: [postgres, -c, max_connections=300]
          {{- include "proofmill.restricted" . | nindent 10 }}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
          env:
            - {name: PGDATA, value: /var/lib/postgresql/data/proofmill}
            - {name: POSTGRES_USER, value: proofmill}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ $secret }}, key: postgres-password}
          readinessProbe:
            exec:
              command: [pg_isready, -q, -h, 127.0.0.1, -U, proofmill]
            periodSeconds: 2
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: socket, mountPath: /run/postgresql}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: socket, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: {{ .Values.trial.storage }}}
---
{{- $us = list $ "redis" }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "proofmill.metadata" $us | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "proofmill.selector" $us | nindent 6 }}
  template:
    metadata:
      labels: {{- include "proofmill.selector" $us | nindent 8 }}
    spec:
      {{- include "proofmill.pod" (list $ 999) | nindent 6 }}
      containers:
        - name: redis
          image: {{ .Values.trial.redisImage | quote }}
          args: [redis-server, /config/redis.conf]
          {{- include "proofmill.restricted" . | nindent 10 }}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
          readinessProbe:
            tcpSocket: {port: 6379}
            periodSeconds: 2
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
      volumes:
        - name: config
          secret:
            secretName: {{ $secret }}
            defaultMode: 288
            items:
              - {key: redis.conf, path: redis.conf}
{{- end }}
