{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "dovetail.metadata" (list . "") | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "dovetail.selectorLabels" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: admin
      interval: {{ .Values.serviceMonitor.interval }}
    {{- if include "dovetail.runsScheduler" . }}
    - port: scheduler
      interval: {{ .Values.serviceMonitor.interval }}
      scheme: https
      # kube-scheduler makes up a certificate at each start. No credentials are sent to it.
      tlsConfig:
        insecureSkipVerify: true
    {{- end }}
{{- end }}
