# What the pods of both Deployments have in common.
apiVersion: apps/v1
kind: Deployment
metadata: {name: both}
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  template:
    spec:
      automountServiceAccountToken: false
      # The variables for a Service named underlay-* would look like settings.
      enableServiceLinks: false
      # Longer than any preStop pause and --shutdown-seconds together.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      # Migrations take turns under a lock, and older pods keep working. So no pod ever starts before its tables exist.
      initContainers:
        - name: migrate
          image: underlay
          args: [migrate]
          env:
            - name: UNDERLAY_DATABASE_URL
              valueFrom: {secretKeyRef: {name: underlay, key: UNDERLAY_DATABASE_URL}}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {cpu: "1", memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: underlay
          image: underlay
          envFrom:
            - configMapRef: {name: underlay}
            - secretRef: {name: underlay}
          # For commands run with `kubectl exec`. The servers write nothing there.
          volumeMounts: [{name: scratch, mountPath: /tmp}]
          ports:
            - {name: http, containerPort: 4200}
            - {name: metrics, containerPort: 9464}
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 1, timeoutSeconds: 3, failureThreshold: 120}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 6}
          # The process sizes its threads and job slots by the CPU limit, and so its memory too.
          resources:
            requests: {cpu: "1", memory: 640Mi}
            limits: {cpu: "4", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes: [{name: scratch, emptyDir: {}}]
