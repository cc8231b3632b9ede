{{- if not .Values.persistence.enabled }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "dovetail.metadata" (list . "") | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      {{- include "dovetail.selectorLabels" . | nindent 6 }}
  template:
    {{- include "dovetail.pod" . | nindent 4 }}
{{- end }}
