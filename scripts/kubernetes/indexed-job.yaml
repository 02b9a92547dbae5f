# Checks several nodes and the network between them, with one pod on each. See docs/recipes.md.
apiVersion: v1
kind: Service
metadata:
  name: gocomm-check
spec:
  clusterIP: None # gives each pod a name in DNS
  publishNotReadyAddresses: true
  selector: {job-name: gocomm-check}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: gocomm-check
spec:
  completionMode: Indexed
  completions: 2 # the number of nodes, here, on the next line and in WORLD_SIZE
  parallelism: 2
  backoffLimitPerIndex: 0 # backoffLimit would delete the first pod, and the verdict in its log, when another fails
  activeDeadlineSeconds: 1800
  template:
    spec:
      restartPolicy: Never
      subdomain: gocomm-check
      containers:
        - name: check
          image: gocomm
          command: [gocomm, check, -g, all, --backend, nccl]
          terminationMessagePolicy: FallbackToLogsOnError
          env:
            - {name: WORLD_SIZE, value: "2"}
            - {name: MASTER_ADDR, value: gocomm-check-0.gocomm-check}
            - {name: MASTER_PORT, value: "29500"}
            - name: RANK
              valueFrom: {fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}}
            - name: GOCOMM_TOKEN
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/controller-uid']"}}
            - name: GOCOMM_NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          resources:
            limits: {nvidia.com/gpu: 8} # add the RDMA resources and networks that your training pods have
          volumeMounts:
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - name: shm # NCCL needs more than a container's 64 MiB
          emptyDir: {medium: Memory}
