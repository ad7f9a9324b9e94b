{{/*
Takes (list NAME MAX_LENGTH). A name that fits is unchanged. A longer name is cut, and ends in a hash
of the whole name, so that two names with the same start stay distinct.
*/}}
{{- define "proofmill.shorten" -}}
{{- if le (len (first .)) (last .) -}}
{{ first . }}
{{- else -}}
{{ first . | trunc (sub (last .) 9 | int) | trimAll "-" }}-{{ first . | sha256sum | trunc 8 }}
{{- end -}}
{{- end }}

{{/* The release's name, followed by as much of "-proofmill" as fits in 34 characters. */}}
{{- define "proofmill.unhashedName" -}}
{{- ternary .Release.Name (printf "%s-proofmill" .Release.Name) (contains "proofmill" .Release.Name) | trunc 34 | trimSuffix "-" -}}
{{- end }}

{{/* The prefix of every resource name. It is short enough for a pool's name to follow. */}}
{{- define "proofmill.name" -}}
{{- if .Values.fullnameOverride -}}
{{ .Values.fullnameOverride }}
{{- else if gt (len .Release.Name) 34 -}}
{{ include "proofmill.shorten" (list .Release.Name 34) }}
{{- else -}}
{{ include "proofmill.unhashedName" . }}
{{- end -}}
{{- end }}

{{/*
Chart 0.1.0 cut a long release name without a hash. Renaming such a release's objects would change
the API's address, and give a trial an empty database, so the upgrade is refused.
*/}}
{{- define "proofmill.refuseRenaming" -}}
{{- if and (gt (len .Release.Name) 34) (not .Values.fullnameOverride) }}
{{- $old := include "proofmill.unhashedName" . }}
{{- $api := lookup "apps/v1" "Deployment" .Release.Namespace (printf "%s-api" $old) }}
{{- if eq (dig "metadata" "labels" "app.kubernetes.io/instance" "" $api) .Release.Name }}
{{- fail (printf "this upgrade would rename every object: set fullnameOverride=%s to keep the names" $old) }}
{{- end }}
{{- end }}
{{- end }}

{{/* The next templates take (list $ COMPONENT). An empty component selects the whole release. */}}
{{- define "proofmill.selector" -}}
app.kubernetes.io/name: proofmill
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{- define "proofmill.labels" -}}
{{ include "proofmill.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "proofmill.metadata" -}}
name: {{ include "proofmill.name" (first .) }}{{ with last . }}-{{ . }}{{ end }}
labels: {{- include "proofmill.labels" . | nindent 2 }}
{{- end }}

{{- define "proofmill.secretName" -}}
{{- if .Values.trial.enabled -}}
{{ include "proofmill.name" . }}-trial
{{- else -}}
{{ required "set secretName to a Secret with database-url, redis-url and seal-key, or use values-trial.yaml" .Values.secretName }}
{{- end -}}
{{- end }}

{{/* The ports of a trial's servers, as a YAML map. */}}
{{- define "proofmill.trialPorts" -}}
postgres: 5432
redis: 6379
{{- if .Values.trial.garage.enabled }}
garage: 3900
{{- end }}
{{- end }}

{{/* The account of the API and the workers. It is empty if they use the namespace's default. */}}
{{- define "proofmill.serviceAccountName" -}}
{{- $account := .Values.serviceAccount -}}
{{ $account.name | default (ternary (include "proofmill.name" .) "" $account.create) }}
{{- end }}

{{/* The restricted pod security level. It takes (list $ USER_ID). */}}
{{- define "proofmill.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ last . }}
  runAsGroup: {{ last . }}
  fsGroup: {{ last . }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with (first .).Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "proofmill.restricted" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "proofmill.secretVolume" -}}
- name: secrets
  secret:
    secretName: {{ include "proofmill.secretName" . | quote }}
    defaultMode: 288
{{- end }}

{{- define "proofmill.garageKeyId" -}}
GK70726f6f666d696c6c000001
{{- end }}

{{/* The variables that name the object store, as a YAML map. The map is empty if there is no store. */}}
{{- define "proofmill.objectStore" -}}
{{- $store := .Values.objectStore }}
{{- if .Values.trial.garage.enabled }}
{{- if not .Values.trial.enabled }}{{ fail "trial.garage.enabled needs trial.enabled" }}{{ end }}
{{- if or $store.url $store.secretName }}{{ fail "set only one of objectStore and trial.garage.enabled" }}{{ end }}
PROOFMILL_BLOB_URL: s3://proofmill
AWS_ENDPOINT: http://{{ include "proofmill.name" . }}-garage:3900
AWS_ALLOW_HTTP: "true"
AWS_REGION: garage
AWS_ACCESS_KEY_ID: {{ include "proofmill.garageKeyId" . }}
AWS_SECRET_ACCESS_KEY_FILE: /secrets/garage-s3-secret
{{- else if $store.url }}
{{- if not (or $store.secretName $store.cloudIdentity) }}{{ fail "objectStore.url needs objectStore.secretName or objectStore.cloudIdentity" }}{{ end }}
{{- if and (hasPrefix "http://" $store.endpoint) (not $store.allowHttp) }}{{ fail "objectStore.endpoint has no TLS; if a private network protects it, set objectStore.allowHttp" }}{{ end }}
PROOFMILL_BLOB_URL: {{ $store.url | quote }}
PROOFMILL_BLOB_CLOUD_IDENTITY: {{ $store.cloudIdentity | quote }}
AWS_ALLOW_HTTP: {{ $store.allowHttp | quote }}
{{- with $store.endpoint }}
AWS_ENDPOINT: {{ . | quote }}
{{- end }}
{{- with $store.region }}
AWS_REGION: {{ . | quote }}
{{- end }}
{{- else if or $store.endpoint $store.secretName }}
{{- fail "the other values of objectStore need objectStore.url" }}
{{- end }}
{{- end }}

{{/* Takes (list IMAGE_VALUES $). */}}
{{- define "proofmill.image" -}}
{{- $image := first . -}}
image: {{ printf "%s%s:%s" $image.repository ($image.suffix | default "") ($image.tag | default (last .).Chart.AppVersion) | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
{{- end }}

{{/* The next templates take (list $ SETTINGS), for the API or a pool. Callers may append variables. */}}
{{- define "proofmill.container" -}}
{{- $values := (first .).Values }}
{{- $image := mergeOverwrite (deepCopy $values.image) ((last .).image | default dict) }}
{{- $env := dict "PROOFMILL_DATABASE_URL_FILE" "/secrets/database-url" "PROOFMILL_REDIS_URL_FILE" "/secrets/redis-url" "PROOFMILL_SEAL_KEY_FILE" "/secrets/seal-key" }}
{{- $store := ternary (dict) (include "proofmill.objectStore" (first .) | fromYaml) ((last .).isMigration | default false) }}
{{- $_ := set $env "PROOFMILL_DISK_CACHE_DIR" "/cache/proofmill" }}
{{- $_ := set $env "PROOFMILL_DISK_CACHE_BYTES" (printf "%dGiB" (int (last .).diskCacheGiB)) }}
{{- with $values.otlpEndpoint }}{{ $_ := set $env "PROOFMILL_OTLP_ENDPOINT" . }}{{ end -}}
{{ include "proofmill.image" (list $image (first .)) }}
{{ include "proofmill.restricted" . }}
resources: {{- toYaml (last .).resources | nindent 2 }}
env:
  {{- range $name, $value := mergeOverwrite $env $store $values.env ((last .).env | default dict) }}
  - {name: {{ $name | quote }}, value: {{ $value | quote }}}
  {{- end }}
  {{- if and $store $values.objectStore.secretName }}
  {{- range $name, $key := dict "AWS_ACCESS_KEY_ID" "access-key-id" "AWS_SECRET_ACCESS_KEY" "secret-access-key" }}
  - name: {{ $name }}
    valueFrom:
      secretKeyRef: {name: {{ $values.objectStore.secretName | quote }}, key: {{ $key }}}
  {{- end }}
  {{- end }}
{{- end }}

{{- define "proofmill.podAnnotations" -}}
annotations: {{- mergeOverwrite (dict) ((first .).Values.podAnnotations | default dict) ((last .).podAnnotations | default dict) | toYaml | nindent 2 }}
{{- end }}

{{/* Turns a Kubernetes quantity, such as 500m, 4Gi or 1e9, into a plain number. */}}
{{- define "proofmill.quantity" -}}
{{- $units := dict "n" 1e-9 "u" 1e-6 "m" 1e-3 "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "P" 1e15 "E" 1e18 "Ki" 0x1p10 "Mi" 0x1p20 "Gi" 0x1p30 "Ti" 0x1p40 "Pi" 0x1p50 "Ei" 0x1p60 }}
{{- $unit := regexFind "[a-zA-Z]*$" (toString .) }}
{{- mulf (trimSuffix $unit (toString .)) (get $units $unit) }}
{{- end }}

{{/*
Refuses a request above its limit. Setting only one of the two can cause that, because the other
keeps its default. Takes (list PATH_IN_VALUES RESOURCES).
*/}}
{{- define "proofmill.checkResources" -}}
{{- $path := first . }}
{{- $limits := (last .).limits | default dict }}
{{- range $resource, $request := (last .).requests }}
{{- if hasKey $limits $resource }}
{{- $limit := get $limits $resource }}
{{- if gt (include "proofmill.quantity" $request | float64) (include "proofmill.quantity" $limit | float64) }}
{{- fail (printf "%s.resources: the %s request of %v is above the limit of %v; set both requests.%s and limits.%s" $path $resource $request $limit $resource $resource) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- define "proofmill.placement" -}}
nodeSelector: {{- toYaml .nodeSelector | nindent 2 }}
tolerations: {{- toYaml .tolerations | nindent 2 }}
{{- with .runtimeClassName }}
runtimeClassName: {{ . | quote }}
{{- end }}
{{- end }}

{{/* Liveness asks nothing of the database, so an outage restarts no pod. */}}
{{- define "proofmill.probes" -}}
startupProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 1
  failureThreshold: 120
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 5
  timeoutSeconds: 4
{{- end }}

{{/* A PodDisruptionBudget. Takes (list $ COMPONENT). */}}
{{- define "proofmill.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "proofmill.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 25%
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "proofmill.selector" . | nindent 6 }}
{{- end }}
