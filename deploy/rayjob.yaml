# One build on Kubernetes, with KubeRay 1.2 or later. Set the image, the bucket and the service
# account, then:  kubectl apply -f deploy/rayjob.yaml
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: distindex-build
spec:
  entrypoint: >-
    distindex build s3://bucket/holidays --distractors s3://bucket/flickr1m
    --index s3://bucket/holidays-1m --config holidays-1m --workers 4
  backoffLimit: 3  # each try continues where the last one stopped
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 300
  rayClusterSpec:
    enableInTreeAutoscaling: true
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}  # it runs the driver, and no actor
      template:
        spec:
          serviceAccountName: distindex  # with a role that reads and writes the bucket
          containers:
            - name: head
              image: example.com/distindex:latest  # built from deploy/Dockerfile
              resources:
                requests: {cpu: "2", memory: 8Gi}
                limits: {cpu: "2", memory: 8Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            serviceAccountName: distindex
            containers:
              - name: worker
                image: example.com/distindex:latest
                resources:
                  requests: {cpu: "14", memory: 48Gi, nvidia.com/gpu: "1"}
                  limits: {cpu: "14", memory: 48Gi, nvidia.com/gpu: "1"}
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
