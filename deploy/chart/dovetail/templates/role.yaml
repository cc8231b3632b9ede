{{- if and .Values.rbac.create (include "dovetail.runsScheduler" .) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "dovetail.metadata" (list . "") | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "dovetail.fullname" . | quote }}]
    verbs: [get, update]
  # For when the chart's own lease is absent: Argo CD may be set to skip leases. RBAC cannot limit this by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
{{- end }}
