# Kubernetes may start two Jobs for one schedule. The second waits while the first runs, and takes over
# if that fails. After a success it ends without running the command, even if the first pod is gone.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: report
spec:
  schedule: "0 * * * *"
  # Both deadlines together stay under --once, and all three under the schedule's period.
  startingDeadlineSeconds: 300
  jobTemplate:
    spec:
      activeDeadlineSeconds: 1200
      backoffLimit: 3
      template:
        spec:
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: report
              image: alpine:3
              command: [/run/sidelock/sidelock, run, --once, 30m, report, --]
              args: [echo, sending the report]
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
