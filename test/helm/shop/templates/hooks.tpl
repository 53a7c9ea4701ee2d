{{- range list "pre-install" "post-install" "post-upgrade" "pre-delete" "test" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Release.Name }}-{{ . }}
  annotations: { helm.sh/hook: {{ . }} }
{{- end }}
