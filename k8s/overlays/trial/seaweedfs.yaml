apiVersion: apps/v1
kind: Deployment
metadata: {name: seaweedfs}
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: seaweedfs}
  template:
    metadata:
      labels: {app.kubernetes.io/name: seaweedfs}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: seaweedfs
          image: chrislusf/seaweedfs:4.18
          command: [weed, server]
          # Only the S3 port checks credentials, so the others stay inside the pod.
          args: [-dir=/data, -ip=127.0.0.1, -s3, -s3.ip.bind=0.0.0.0, -s3.port.iceberg=0, -volume.max=0,
                 -master.volumeSizeLimitMB=1024, -volume.preStopSeconds=0]
          env:
            - name: AWS_ACCESS_KEY_ID
              valueFrom: {secretKeyRef: {name: underlay, key: AWS_ACCESS_KEY_ID}}
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom: {secretKeyRef: {name: underlay, key: AWS_SECRET_ACCESS_KEY}}
          readinessProbe: {tcpSocket: {port: 8333}, periodSeconds: 2}
          resources: {requests: {cpu: 100m, memory: 512Mi}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: data, mountPath: /data}]
      volumes: [{name: data, emptyDir: {}}]
---
apiVersion: v1
kind: Service
metadata: {name: seaweedfs}
spec:
  selector: {app.kubernetes.io/name: seaweedfs}
  ports: [{port: 8333}]
