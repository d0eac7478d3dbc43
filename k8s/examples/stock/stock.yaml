# Three pods sell from one count with a plain read and write, which only the lock keeps right.
# To give them something to sell:
#   kubectl exec deployment/stock -- stock --redis redis:6379 --fill 5000
apiVersion: apps/v1
kind: Deployment
metadata:
  name: stock
spec:
  replicas: 3
  selector:
    matchLabels: {app: stock}
  template:
    metadata:
      labels: {app: stock}
    spec:
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: stock
          image: localhost/sidelock-stock:local
          # The seller ends when all is sold, and a Deployment's containers must not. A shell runs
          # its trap at once only while it is in `wait`.
          command:
            - sh
            - -c
            - trap 'exit 0' TERM; while :; do stock --redis redis:6379 & wait; sleep 2 & wait; done
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: sidelock, key: password}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
