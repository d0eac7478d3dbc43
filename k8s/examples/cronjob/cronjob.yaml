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
      # 69 says that Redis was unusable for the whole wait, as with a wrong password. The one failed
      # pod then has the cause in its status. The deadline would delete the pod, and its log with it.
      podFailurePolicy:
        rules:
          - action: FailJob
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
              command: [/run/sidelock/sidelock, run, --once, 30m, --wait, 15m, report, --]
              args: [echo, sending the report]
              terminationMessagePolicy: FallbackToLogsOnError
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
