{{- if include "dovetail.exposesWebhook" . }}
{{- if not .Values.webhook.allowFrom }}
{{- fail "scheduler.enabled=false needs webhook.allowFrom: where kube-scheduler calls from, such as [{ipBlock: {cidr: 10.0.0.0/28}}]" }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "dovetail.metadata" (list . "") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "dovetail.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 9780, protocol: TCP}]
      from:
        {{- toYaml .Values.webhook.allowFrom | nindent 8 }}
    # Probes and metrics.
    - ports: [{port: 9781, protocol: TCP}]
{{- end }}
