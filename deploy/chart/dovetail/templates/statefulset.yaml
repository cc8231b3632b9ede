{{- if .Values.persistence.enabled }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "dovetail.metadata" (list . "") | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  serviceName: {{ include "dovetail.fullname" . | quote }}
  # In order, a replica that is down would keep the other from being replaced.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "dovetail.selectorLabels" . | nindent 6 }}
  template:
    {{- include "dovetail.pod" . | nindent 4 }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: history
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.persistence.size }}
{{- end }}
