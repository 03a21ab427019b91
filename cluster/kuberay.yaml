# A Ray cluster on Kubernetes that grows from its head alone. Needs KubeRay 1.6 or later. See docs/cluster.md.
# Set the two images, the storage class and the MLflow server, then: kubectl apply -f cluster/kuberay.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: ppiscale
data:
  MLFLOW_TRACKING_URI: http://mlflow.mlflow.svc.cluster.local:5000
  HF_HOME: /shared/home/huggingface
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: ppiscale
spec:
  storageClassName: shared-files # one that many nodes can write and lock, such as NFS 4 or CephFS
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 500Gi}
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: ppiscale
spec:
  rayVersion: 2.61.0
  authOptions:
    mode: token # KubeRay draws one, and keeps it in the Secret `ppiscale`
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 300
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams:
      num-cpus: "0" # it runs the job's driver, and no workers
    template:
      spec:
        securityContext: &user {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
        volumes: &volumes
          - name: shared
            persistentVolumeClaim: {claimName: ppiscale}
        containers:
          - name: ray
            image: &cpu-image registry.example.org/ppiscale:cpu
            envFrom: &environment
              - configMapRef: {name: ppiscale}
              - secretRef: {name: ppiscale-credentials, optional: true} # for MLflow and an object store
            volumeMounts: &mounts
              - {name: shared, mountPath: /shared}
            resources:
              limits: {cpu: "4", memory: 16Gi}
  workerGroupSpecs:
    - groupName: cpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          securityContext: *user
          volumes: *volumes
          containers:
            - name: ray
              image: *cpu-image
              envFrom: *environment
              volumeMounts: *mounts
              resources:
                limits: {cpu: "8", memory: 32Gi}
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 8 # 0 where there are no GPUs, or jobs will wait for one
      rayStartParams: {}
      template:
        spec:
          securityContext: *user
          volumes: *volumes
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: ray
              image: registry.example.org/ppiscale:cuda
              envFrom: *environment
              volumeMounts: *mounts
              resources:
                limits: {cpu: "8", memory: 64Gi, nvidia.com/gpu: "1"}
