# Kubernetes may start two Jobs for one schedule. The second finds the lock busy, even if the first
# is over and its pod gone, and ends with success without running the command.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: report
spec:
  schedule: "0 * * * *"
  # Both deadlines together stay under --min-hold, and that under the schedule's period.
  startingDeadlineSeconds: 300
  jobTemplate:
    spec:
      activeDeadlineSeconds: 1200
      # Try again only after 69, which says that Redis was unavailable and nothing ran.
      backoffLimit: 0
      podFailurePolicy:
        rules:
          - action: Ignore
            onExitCodes: {containerName: report, operator: In, values: [69]}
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
              command: [/run/sidelock/sidelock, run, -n, -E, "0", --min-hold, 30m, report, --]
              args: [echo, sending the report]
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
