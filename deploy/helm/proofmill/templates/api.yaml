{{- $api := .Values.api }}
{{- $us := list $ "api" }}
{{- /* Endpoints take a moment to forget a pod, so the pod keeps serving for this long. */}}
{{- $linger := 5 }}
{{- if and $api.tls.mutual (not $api.tls.secretName) }}{{ fail "api.tls.mutual needs api.tls.secretName" }}{{ end }}
{{- if not (or $api.tls.secretName $api.plaintext) }}{{ fail "set api.tls.secretName, or api.plaintext if a mesh or an ingress adds TLS" }}{{ end }}
{{- include "proofmill.checkResources" (list "api" $api.resources) }}
{{- include "proofmill.refuseRenaming" . }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "proofmill.metadata" $us | nindent 2 }}
spec:
  replicas: {{ $api.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {{- include "proofmill.selector" $us | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "proofmill.labels" $us | nindent 8 }}
        proofmill/metrics: "true"
      {{- include "proofmill.podAnnotations" (list $ $api) | nindent 6 }}
    spec:
      {{- with include "proofmill.serviceAccountName" $ }}
      serviceAccountName: {{ . | quote }}
      {{- end }}
      {{- include "proofmill.pod" (list $ 65532) | nindent 6 }}
      {{- include "proofmill.placement" $api | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "proofmill.selector" $us | nindent 14 }}
      # Stopping may take 7 seconds beyond the drain.
      terminationGracePeriodSeconds: {{ add $linger $api.drainSeconds 10 }}
      containers:
        - name: api
          args:
            - serve
            - --workers=0
            - --auth={{ $api.auth }}
            - --drain={{ int $api.drainSeconds }}
            - --max-connection-age={{ int $api.maxConnectionAgeSeconds }}
            {{- if not (or $api.env.PROOFMILL_OVERSIZE_TIMEOUT .Values.env.PROOFMILL_OVERSIZE_TIMEOUT) }}
            {{- /* A pool with more memory may have to start from zero, on a new node. */}}
            - --oversize-timeout=600
            {{- end }}
            {{- if not .Values.trial.enabled }}
            - --no-migrate
            {{- end }}
            {{- if $api.tls.secretName }}
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            {{- else }}
            - --plaintext
            {{- end }}
            {{- if $api.tls.mutual }}
            - --tls-client-ca=/tls/ca.crt
            {{- end }}
          {{- include "proofmill.container" (list $ $api) | nindent 10 }}
          {{- include "proofmill.probes" . | nindent 10 }}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9464}
          lifecycle:
            preStop:
              sleep: {seconds: {{ $linger }}}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: uploads, mountPath: /tmp}
            {{- if $api.tls.secretName }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
      volumes:
        {{- include "proofmill.secretVolume" . | nindent 8 }}
        - name: uploads
          emptyDir: {sizeLimit: {{ $api.uploadsSize }}}
        {{- with $api.tls.secretName }}
        - name: tls
          secret: {secretName: {{ . | quote }}, defaultMode: 288}
        {{- end }}
---
{{ include "proofmill.disruptionBudget" $us }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "proofmill.metadata" $us | nindent 2 }}
  annotations: {{- toYaml $api.service.annotations | nindent 4 }}
spec:
  type: {{ $api.service.type }}
  selector: {{- include "proofmill.selector" $us | nindent 4 }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
---
# This Service's name resolves to every ready replica, for clients that balance their own calls.
apiVersion: v1
kind: Service
metadata: {{- include "proofmill.metadata" (list $ "replicas") | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "proofmill.selector" $us | nindent 4 }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
