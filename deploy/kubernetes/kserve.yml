# In place of service.yml's Deployment, on a cluster with KServe. It uses the same volume claim.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata: {name: pets}
spec:
  predictor:
    minReplicas: 1
    containers:
      - name: kserve-container
        image: registry.example/inkpaw:0.2.0
        args: [serve, --port, "8080", --models, /mnt/models, --only, pets]
        env:
          - {name: PROTOCOL, value: v2}
          - {name: STORAGE_URI, value: "pvc://inkpaw-models/"}
        ports: [{containerPort: 8080, protocol: TCP}]
        readinessProbe: {httpGet: {path: /v2/health/ready, port: 8080}}
        resources:
          requests: {cpu: "2", memory: 1Gi}
          limits: {cpu: "2", memory: 3Gi}
