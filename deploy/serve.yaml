# `distindex serve` on Kubernetes, in one pod with a private Ray. Set the image, the index and the
# service account, and make the token first:
#   kubectl create secret generic distindex --from-literal token=$(openssl rand -hex 16)
#   kubectl apply -f deploy/serve.yaml
# The service speaks plain HTTP, so put TLS in front of it before it leaves the cluster.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: distindex
spec:
  replicas: 1
  selector:
    matchLabels: {app: distindex}
  template:
    metadata:
      labels: {app: distindex}
    spec:
      serviceAccountName: distindex  # with a role that reads the index and its sources
      enableServiceLinks: false
      containers:
        - name: serve
          image: example.com/distindex:latest  # built from deploy/Dockerfile
          command: [distindex, serve, "s3://bucket/holidays-1m", --host, 0.0.0.0, --port, "8000"]
          env:
            - name: DISTINDEX_TOKEN
              valueFrom:
                secretKeyRef: {name: distindex, key: token}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:  # the shards first fetch their files
            httpGet: {path: /health, port: http}
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: "4", memory: 12Gi}
            limits: {cpu: "4", memory: 12Gi}
          volumeMounts:
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        - name: shared-memory
          emptyDir: {medium: Memory, sizeLimit: 2Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: distindex
spec:
  selector: {app: distindex}
  ports:
    - {port: 80, targetPort: http}
