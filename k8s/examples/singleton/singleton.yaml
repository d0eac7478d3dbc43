# Two pods, of which one works and the other waits to take over.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: singleton
spec:
  replicas: 2
  selector:
    matchLabels: {app: singleton}
  template:
    metadata:
      labels: {app: singleton}
    spec:
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: daemon
          image: alpine:3
          command: [/run/sidelock/sidelock, run, singleton, --]
          args:
            - sh
            - -c
            - echo "leading with token $SIDELOCK_FENCING_TOKEN"; while :; do sleep 60; done
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
