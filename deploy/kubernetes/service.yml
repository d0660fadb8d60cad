# Build the Dockerfile's `serve` target, push it, and put its name in place of registry.example/inkpaw.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: inkpaw-models}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: inkpaw}
spec:
  selector: {matchLabels: {app: inkpaw}}
  strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  template:
    metadata:
      labels: {app: inkpaw}
      # These cannot carry a key. With keys set, delete them and apply podmonitor.yml.
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8000"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # they would set INKPAW_PORT
      terminationGracePeriodSeconds: 75  # the drain, and up to 60 s for requests in flight
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app: inkpaw}}
      containers:
        - name: inkpaw
          image: registry.example/inkpaw:0.2.0
          args: [serve, --log-format, json, --drain-seconds, "10"]
          env:
            - name: INKPAW_API_KEYS
              valueFrom: {secretKeyRef: {name: inkpaw, key: api-keys, optional: true}}
          ports: [{name: http, containerPort: 8000}]
          startupProbe: {httpGet: {path: /health/live, port: http}, periodSeconds: 1, failureThreshold: 60}
          readinessProbe: {httpGet: {path: /health/ready, port: http}, periodSeconds: 2, timeoutSeconds: 2}
          livenessProbe: {httpGet: {path: /health/live, port: http}, periodSeconds: 10, timeoutSeconds: 5}
          resources:
            requests: {cpu: "2", memory: 1Gi}
            limits: {cpu: "2", memory: 3Gi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: models, persistentVolumeClaim: {claimName: inkpaw-models}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: inkpaw}
spec:
  selector: {app: inkpaw}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: inkpaw}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: inkpaw}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: inkpaw}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: inkpaw}
  minReplicas: 3
  maxReplicas: 20
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}
