{{- if (.Values.backup).enabled }}
{{- $backup := deepCopy .Values.backup }}
{{- $part := dict "root" . "component" "backup" "values" $backup }}
{{- $_ := set $backup "resources" ($backup.resources | default (fromYaml "{requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 1Gi}}")) }}
{{- $sqlite := not .Values.database.existingSecret }}
{{- $settings := dict "AGENT_CA_FILE" (include "orchestrator.caFile" .) }}
{{- if $sqlite }}
{{- $_ := set $settings "AGENT_DATA_DIR" "/data" }}
{{- /* The volume attaches to one node, and SQLite's processes share memory. So it goes where the API is. */}}
{{- $api := dict "root" . "component" "api" "values" .Values }}
{{- /* With envFrom, it fails if that moves the store, and does not back up a file that is out of use. */}}
{{- range $field, $value := pick (include "orchestrator.podValues" $api | fromYaml) "nodeSelector" "tolerations" "envFrom" }}
{{- $_ := set $backup $field (dig $field $value $backup) }}
{{- end }}
{{- $beside := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" (dict "matchLabels" (include "orchestrator.selector" $api | fromYaml)) }}
{{- $_ := set $backup "affinity" (set ($backup.affinity | default dict) "podAffinity" (dict "requiredDuringSchedulingIgnoredDuringExecution" (list $beside))) }}
{{- else }}
{{- $source := $backup.existingSecret | empty | ternary .Values.database $backup }}
{{- $_ := set $settings "AGENT_DATABASE_URL" (include "orchestrator.fromSecret" (list $source.existingSecret $source.existingSecretKey "url") | fromJson) }}
{{- end }}
{{- /* Of the service's other settings, only libpq's. */}}
{{- $given := dict "settings" $settings "env" dict "secretEnv" dict }}
{{- range $where := list "env" "secretEnv" }}
{{- range $name, $value := get $.Values $where | default dict }}
{{- if hasPrefix "PG" $name }}{{ $_ := set (get $given $where) $name $value }}{{ end }}
{{- end }}
{{- end }}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- set (include "orchestrator.metadata" $part | fromYaml) "name" (include "orchestrator.backupName" .) | toYaml | nindent 2 }}
spec:
  schedule: {{ $backup.schedule | default "0 3 * * *" | quote }}
  timeZone: {{ $backup.timeZone | default "Etc/UTC" | quote }}
  concurrencyPolicy: Forbid
  # Maintenance has the file to itself.
  suspend: {{ .Values.maintenance | default false }}
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: {{ $backup.timeoutSeconds | default 3600 | int }}
      template:
        metadata:
          {{- include "orchestrator.podMetadata" $part | nindent 10 }}
        spec:
          {{- include "orchestrator.pod" $part | nindent 10 }}
          restartPolicy: Never
          # For the cloud identity of a sidecar that leads to the database.
          serviceAccountName: {{ include "orchestrator.serviceAccount" . | quote }}
          automountServiceAccountToken: false
          volumes:
            - name: backups
              persistentVolumeClaim: {claimName: {{ quote $backup.existingClaim }}}
            {{- if $sqlite }}
            - name: data
              persistentVolumeClaim: {claimName: {{ include "orchestrator.dataClaim" . | quote }}}
            {{- end }}
            {{- include "orchestrator.volumes" $part | nindent 12 }}
          containers:
            - name: backup
              {{- if $sqlite }}
              {{- include "orchestrator.image" . | nindent 14 }}
              {{- else }}
              image: {{ $backup.postgresImage | default "postgres:18" | quote }}
              {{- end }}
              command:
                - sh
                - -c
                - |
                  {{- include "orchestrator.text" (.Files.Get "files/backup.sh" | trim) | nindent 18 }}
                - backup
              args:
                - {{ ternary "sqlite" "postgresql" $sqlite }}
                - /backups/{{ include "orchestrator.fullname" . }}
                - {{ $backup.keep | default 7 | int | quote }}
              {{- include "orchestrator.container" $part | nindent 14 }}
              {{- include "orchestrator.env" $given | nindent 14 }}
              volumeMounts:
                - {name: backups, mountPath: /backups}
                {{- if $sqlite }}
                - {name: data, mountPath: /data}
                {{- end }}
                {{- include "orchestrator.volumeMounts" $part | nindent 16 }}
{{- end }}
