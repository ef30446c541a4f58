apiVersion: apps/v1
kind: Deployment
metadata: {name: classify}
spec:
  strategy: {rollingUpdate: {maxUnavailable: 0}}
  selector: {matchLabels: {app.kubernetes.io/name: classify}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: classify}
    spec:
      containers:
        - name: main
          args: [serve, classify]
          resources:
            requests: {cpu: "1", memory: 640Mi, ephemeral-storage: 7Gi}
            # One analysis process starts for each CPU of the limit. Keep 1 GiB for each and 1 more:
            # a file that killed the container would come back from Kafka to kill the next.
            limits: {cpu: "2", memory: 3Gi}
      volumes:
        # Files of direct calls, and at worst the whole backlog as it is put back together.
        - name: data
          emptyDir: {sizeLimit: 7Gi}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: classify}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: classify}
  minReplicas: 2
  # A pod beyond the audio topic's partition count would get no share of the backlog.
  maxReplicas: 12
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 80}
---
apiVersion: v1
kind: Service
metadata: {name: classify}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: classify}
  ports: [{name: grpc, port: 50051}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: classify}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app.kubernetes.io/name: classify}}
