# A pod whose training container starts only if the node's GPUs pass. See docs/recipes.md.
apiVersion: v1
kind: Pod
metadata:
  name: train
spec:
  restartPolicy: Never
  initContainers:
    - name: gocomm-check
      image: gocomm
      command: [gocomm, check, -g, all, --backend, nccl]
      terminationMessagePolicy: FallbackToLogsOnError # kubectl describe then shows the verdict
      env:
        # Training operators add these to every container. This check is of one pod.
        - {name: WORLD_SIZE, value: ""}
        - {name: PET_NNODES, value: ""}
        - name: GOCOMM_NODE_NAME
          valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
      resources:
        limits: {nvidia.com/gpu: 8}
      volumeMounts:
        - {name: shm, mountPath: /dev/shm}
  containers:
    - name: train
      image: your-training-image
      resources:
        limits: {nvidia.com/gpu: 8}
      volumeMounts:
        - {name: shm, mountPath: /dev/shm}
  volumes:
    - name: shm # NCCL needs more than a container's 64 MiB
      emptyDir: {medium: Memory}
