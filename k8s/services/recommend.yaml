apiVersion: apps/v1
kind: StatefulSet
metadata: {name: recommend}
spec:
  replicas: 2
  serviceName: recommend
  podManagementPolicy: Parallel
  selector: {matchLabels: {app.kubernetes.io/name: recommend}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: recommend}
    spec:
      containers:
        - name: main
          args: [serve, recommend]
          env:
            - {name: TONEARM_CLASSIFY_SERVER, value: "classify:50051"}
            - {name: TONEARM_CA_FILE, value: /secrets/ca.crt}
            - {name: TONEARM_TOKEN_FILE, value: /secrets/recommend.token}
          # Queries read all over the index, so the memory must hold it: docs/capacity.md.
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {cpu: "2", memory: 2Gi}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: recommend}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: recommend}
  ports: [{name: grpc, port: 50051}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: recommend}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app.kubernetes.io/name: recommend}}
