# What a pod needs for Sidelock. The component copies it into workloads; without Kustomize, copy it
# by hand.
apiVersion: v1
kind: PodTemplate
metadata:
  name: sidelock-parts
template:
  spec:
    initContainers:
      - name: sidelockd
        image: localhost/sidelock:local
        restartPolicy: Always
        env:
          - name: SIDELOCK_REDIS
            valueFrom:
              secretKeyRef: {name: sidelock, key: url}
          - name: SIDELOCK_REDIS_PASSWORD_FILE
            value: /etc/sidelock/password
          - name: SIDELOCK_IDENTITY
            valueFrom:
              fieldRef: {fieldPath: metadata.name}
          # Only this pod's containers see the socket. 0660 would need an fsGroup, and that
          # changes the owners of the application's own volumes.
          - name: SIDELOCK_SOCKET_MODE
            value: "0666"
          # The sidecar leaves part of this for probes and for `kubectl exec`.
          - name: SIDELOCK_MAX_MEMORY
            valueFrom:
              resourceFieldRef: {resource: limits.memory}
          - name: SIDELOCK_METRICS
            value: ":9479"
          - name: SIDELOCK_LOG_FORMAT
            value: json
        ports:
          - {name: sidelock, containerPort: 9479}
        # No probe looks at Redis, or its outage would take every pod out of service. The loop that
        # renews leases serves this page, and fetching it starts no process in the container.
        startupProbe:
          httpGet: {port: sidelock, path: /metrics}
          periodSeconds: 1
          timeoutSeconds: 3
          failureThreshold: 60
        # A frozen sidecar is killed within 10 s. With the default TTL, its leases last 12 s or more.
        livenessProbe:
          httpGet: {port: sidelock, path: /metrics}
          periodSeconds: 2
          timeoutSeconds: 2
          failureThreshold: 3
          terminationGracePeriodSeconds: 2
        # Requests equal limits, so that a Guaranteed pod stays so, and any quota can count them.
        resources:
          requests: {cpu: 100m, memory: 64Mi}
          limits: {cpu: 100m, memory: 64Mi}
        # The pod's status then names a wrong setting.
        terminationMessagePolicy: FallbackToLogsOnError
        # The uid is the pod's, or the platform's, or failing those the image's.
        securityContext:
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
        volumeMounts:
          - {name: sidelock, mountPath: /run/sidelock}
          - {name: sidelock-secret, mountPath: /etc/sidelock, readOnly: true}
      # Gives any image /run/sidelock/sidelock.
      - name: sidelock-install
        image: localhost/sidelock:local
        command: [sidelock, install, /run/sidelock]
        resources:
          requests: {cpu: 100m, memory: 64Mi}
          limits: {cpu: 100m, memory: 64Mi}
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
        volumeMounts:
          - {name: sidelock, mountPath: /run/sidelock}
    containers:
      - name: each-of-your-containers
        volumeMounts:
          - {name: sidelock, mountPath: /run/sidelock, readOnly: true}
    volumes:
      - name: sidelock
        emptyDir: {medium: Memory, sizeLimit: 16Mi}
      - name: sidelock-secret
        secret: {secretName: sidelock}
