# That this pod runs at all proves the scheduler. It then checks the configuration and a live extender.
{{- $service := include "dovetail.fullname" . | upper | replace "-" "_" }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "dovetail.fullname" . }}-test
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: {{ include "dovetail.name" . }}-test
    app.kubernetes.io/instance: {{ .Release.Name | quote }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  {{- if include "dovetail.runsScheduler" . }}
  schedulerName: {{ .Values.schedulerName | quote }}
  {{- end }}
  restartPolicy: Never
  automountServiceAccountToken: false
  {{- include "dovetail.placement" . | nindent 2 }}
  containers:
    - name: test
      image: {{ include "dovetail.image" . | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      command:
        - python3
        - -c
        - |
          {{- .Files.Get "files/check_release.py" | nindent 10 }}
        - {{ $service }}_SERVICE_HOST
      resources:
        requests: {cpu: 10m, memory: 64Mi}
        limits: {memory: 512Mi}
      securityContext:
        {{- toYaml .Values.securityContext | nindent 8 }}
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts:
        {{- include "dovetail.configurationMounts" . | nindent 8 }}
  volumes:
    {{- include "dovetail.configurationVolumes" . | nindent 4 }}
