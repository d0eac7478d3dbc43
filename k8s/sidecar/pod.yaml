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
        # No probe looks at Redis, or its outage would take every pod out of service.
        startupProbe:
          exec: {command: [sidelock, health]}
          periodSeconds: 1
          timeoutSeconds: 3
          failureThreshold: 60
        livenessProbe:
          exec: {command: [sidelock, health]}
          periodSeconds: 20
          timeoutSeconds: 5
        # No CPU limit, as a throttled sidecar renews late.
        resources:
          requests: {cpu: 10m, memory: 16Mi}
          limits: {memory: 64Mi}
        securityContext:
          runAsNonRoot: true
          runAsUser: 65532
          runAsGroup: 65532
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
          requests: {cpu: 10m, memory: 16Mi}
          limits: {memory: 64Mi}
        securityContext:
          runAsNonRoot: true
          runAsUser: 65532
          runAsGroup: 65532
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
