apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels:
    app: twice
    app: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas | default 1 }}
  selector: { matchLabels: { app: {{ .Release.Name }} } }
  template:
    metadata: { labels: { app: {{ .Release.Name }} } }
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: web
          image: {{ .Values.image }}
          env: [{ name: GREETING, value: {{ .Values.greeting | quote }} }]
          resources: { requests: { cpu: 0.01 } }
          {{- if .Values.crashes }}
          command: [sh, -c, "echo The till is broken; exit 3"]
          {{- else }}
          command: [sh, -c, "touch /tmp/open; exec sleep 100000"]
          {{- end }}
          readinessProbe: { exec: { command: [test, -e, /tmp/open] }, periodSeconds: 1 }
---
apiVersion: v1
kind: Secret
metadata: { name: {{ .Release.Name }} }
stringData:
  password: {{ required "A shop needs a password." .Values.password | quote }}
  session: {{ randAlphaNum 16 | quote }}
---
apiVersion: shop.test/v1
kind: Offer
metadata: { name: {{ .Release.Name }} }
spec: { discount: 10 }
{{- if .Values.prices }}
---
apiVersion: v1
kind: ConfigMap
metadata: { name: {{ .Release.Name }}-prices }
data: { tea: "3" }
{{- end }}
{{- if .Values.claim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: {{ .Release.Name }} }
spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Mi } } }
{{- end }}
