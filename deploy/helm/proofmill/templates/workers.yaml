{{- range $name, $own := .Values.pools }}
{{- $pool := mergeOverwrite (deepCopy $.Values.poolDefaults) $own }}
{{- if $pool.enabled }}
{{- $us := list $ (printf "worker-%s" $name) }}
{{- $scaling := $pool.autoscaling }}
{{- if gt (int $scaling.minReplicas) (int $scaling.maxReplicas) }}{{ fail (printf "the pool %s has minReplicas above maxReplicas" $name) }}{{ end }}
{{- /* A null removes a pool's default. If the null stayed, Kubernetes would read it as zero. */}}
{{- range $amounts := $pool.resources }}
{{- range $resource, $amount := $amounts }}{{ if kindIs "invalid" $amount }}{{ $_ := unset $amounts $resource }}{{ end }}{{ end }}
{{- end }}
{{- include "proofmill.checkResources" (list (printf "pools.%s" $name) $pool.resources) }}
{{- if and (eq $pool.device "gpu") (not $pool.systems) }}{{ $_ := set $pool "systems" (list "zkboo" "groth16") }}{{ end }}
{{- $deployment := printf "%s-%s" (include "proofmill.name" $) (last $us) }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "proofmill.metadata" $us | nindent 2 }}
spec:
  {{- if eq $scaling.mode "none" }}
  replicas: {{ $pool.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "proofmill.selector" $us | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "proofmill.labels" $us | nindent 8 }}
        proofmill/metrics: "true"
      {{- include "proofmill.podAnnotations" (list $ $pool) | nindent 6 }}
    spec:
      {{- with include "proofmill.serviceAccountName" $ }}
      serviceAccountName: {{ . | quote }}
      {{- end }}
      {{- include "proofmill.pod" (list $ 65532) | nindent 6 }}
      {{- include "proofmill.placement" $pool | nindent 6 }}
      terminationGracePeriodSeconds: {{ add $pool.drainSeconds 10 }}
      containers:
        - name: worker
          args:
            - worker
            - --drain={{ int $pool.drainSeconds }}
            - --device={{ $pool.device }}
            {{- with $pool.systems }}
            - --systems={{ join "," . }}
            {{- end }}
          {{- include "proofmill.container" (list $ $pool) | nindent 10 }}
            {{- if not (or $pool.env.PROOFMILL_THREADS $.Values.env.PROOFMILL_THREADS) }}
            - name: PROOFMILL_THREADS
              valueFrom:
                resourceFieldRef: {resource: requests.cpu, divisor: "1"}
            {{- end }}
          {{- include "proofmill.probes" $ | nindent 10 }}
          ports:
            - {name: metrics, containerPort: 9464}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
            {{- if $pool.diskCacheGiB }}
            - {name: cache, mountPath: /cache}
            {{- end }}
      volumes:
        {{- include "proofmill.secretVolume" $ | nindent 8 }}
        {{- with $pool.diskCacheGiB }}
        - name: cache
          emptyDir: {sizeLimit: {{ mul 2 . }}Gi}
        {{- end }}
---
{{ include "proofmill.disruptionBudget" $us }}
{{- if eq $scaling.mode "keda" }}
{{- $series := $.Values.keda.selector | default (printf "namespace=%q, job=\"%s-metrics\"" $.Release.Namespace (include "proofmill.name" $)) }}
{{- with $pool.systems }}{{ $series = printf "%s, system=~%q" $series (join "|" .) }}{{ end }}
{{- if eq $pool.device "cpu" }}{{ $series = printf "%s, device=\"cpu\"" $series }}{{ end }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- /* KEDA puts "keda-hpa-" before this name, and the result must fit in 63 characters. */}}
  name: {{ include "proofmill.shorten" (list $deployment 54) }}
  labels: {{- include "proofmill.labels" $us | nindent 4 }}
spec:
  scaleTargetRef:
    name: {{ $deployment }}
  minReplicaCount: {{ $scaling.minReplicas }}
  maxReplicaCount: {{ $scaling.maxReplicas }}
  pollingInterval: 10
  cooldownPeriod: {{ $.Values.keda.cooldownSeconds }}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ required "autoscaling with keda needs keda.prometheusAddress" $.Values.keda.prometheusAddress | quote }}
        # Each replica reports all jobs. The two gauges are added within one scrape, so that a job
        # that starts between two replicas' scrapes counts once.
        query: {{ printf "sum(max by (system, device) (proofmill_queue_depth{%s} + proofmill_jobs_running{%s}))" $series $series | quote }}
        threshold: {{ int $scaling.jobsPerWorker | quote }}
        # While the database is down the query has no result, which must not be read as zero jobs.
        ignoreNullValues: "false"
        {{- with $.Values.keda.authModes }}
        {{- $_ := required "keda.authModes needs keda.authenticationRef.name" $.Values.keda.authenticationRef.name }}
        authModes: {{ join "," . | quote }}
        {{- end }}
        {{- with $.Values.keda.triggerMetadata }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- if $.Values.keda.authenticationRef.name }}
      authenticationRef: {{- toYaml $.Values.keda.authenticationRef | nindent 8 }}
      {{- end }}
{{- else if eq $scaling.mode "hpa" }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "proofmill.metadata" $us | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $deployment }}}
  minReplicas: {{ max 1 $scaling.minReplicas }}
  maxReplicas: {{ $scaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $scaling.cpuUtilization }}}
{{- end }}
{{- end }}
{{- end }}
