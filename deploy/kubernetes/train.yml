# Runs the Dockerfile's `train` target. If its version becomes current, every replica takes it up.
apiVersion: batch/v1
kind: Job
metadata: {name: inkpaw-train}
spec:
  backoffLimit: 1
  ttlSecondsAfterFinished: 86400
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      # Kubernetes does not apply fsGroup to most ReadWriteMany volumes, so a new one belongs to root.
      initContainers:
        - name: own-volume
          image: registry.example/inkpaw-train:0.2.0
          command: [sh, -c, '[ "$(stat -c %u /models)" = 10001 ] || chown 10001:10001 /models || echo "Make the volume writable for user 10001."']
          securityContext:
            runAsNonRoot: false
            runAsUser: 0
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL], add: [CHOWN]}
          volumeMounts: [{name: models, mountPath: /models}]
      containers:
        - name: train
          image: registry.example/inkpaw-train:0.2.0
          args: [train, digits, --data, mnist, --data, digit-styles]
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: models, mountPath: /models}]
      volumes:
        - {name: models, persistentVolumeClaim: {claimName: inkpaw-models}}
