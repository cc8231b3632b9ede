{{- if include "dovetail.runsScheduler" . }}
# Part of the release, so that it goes when the release does. The leading kube-scheduler fills it in.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  {{- include "dovetail.metadata" (list . "") | nindent 2 }}
{{- end }}
