# A sweep on KubeRay 1.6 or later. Set the image, the sweep, and the workers' number and size,
# which the entrypoint repeats.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: evalcluster-results
spec:
  accessModes: [ReadWriteOnce] # Only the head writes.
  resources:
    requests:
      storage: 100Gi
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: evalcluster
spec:
  # KubeRay pastes this text into a shell line, so it must be one command, with no && or ;.
  entrypoint: >-
    evalcluster +sweep=full
    output_dir=/results/runs/full mlflow.uri=sqlite:////results/mlflow.db
    cluster=attach cluster.max_workers=4 cluster.cpus=64 cluster.gpus=8
  backoffLimit: 2 # Each try gets a new cluster, and resumes from the volume.
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions:
      mode: token
    enableInTreeAutoscaling: true
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"
        num-gpus: "0" # The head may land on a node whose GPUs it can see, and has not been given.
      template:
        spec:
          restartPolicy: Never
          securityContext: &unprivileged
            runAsNonRoot: true
            fsGroup: 10001
          containers:
            - name: head
              image: &image evalcluster:0.2.0
              workingDir: /results # MLflow keeps its artifacts under this folder.
              env: &secrets
                - name: HF_TOKEN
                  valueFrom:
                    secretKeyRef: {name: huggingface, key: token, optional: true}
              resources:
                limits: {cpu: "8", memory: 32Gi}
              volumeMounts:
                - {name: results, mountPath: /results}
          volumes:
            - name: results
              persistentVolumeClaim:
                claimName: evalcluster-results
    workerGroupSpecs:
      - groupName: gpus
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            restartPolicy: Never
            securityContext: *unprivileged
            containers:
              - name: worker
                image: *image
                env: *secrets
                resources:
                  limits: {cpu: "64", memory: 512Gi, nvidia.com/gpu: "8"}
                volumeMounts:
                  - {name: weights, mountPath: /home/evalcluster/.cache}
            volumes:
              - name: weights # Each worker downloads every model, and keeps it until the pod ends.
                ephemeral:
                  volumeClaimTemplate:
                    spec:
                      accessModes: [ReadWriteOnce]
                      resources:
                        requests:
                          storage: 1Ti
