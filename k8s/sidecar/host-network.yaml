# What replaces those fields of pod.yaml's sidelockd in a pod with hostNetwork. It also loses its
# `ports`, as no two such pods on a node could have the same.
apiVersion: v1
kind: PodTemplate
metadata:
  name: sidelock-host-network-parts
template:
  spec:
    initContainers:
      - name: sidelockd
        env:
          - {name: SIDELOCK_METRICS, value: ""}
        startupProbe:
          exec: {command: [sidelock, health]}
          periodSeconds: 1
          timeoutSeconds: 3
          failureThreshold: 60
        # Each of these starts a process, which costs the node far more than a page does.
        livenessProbe:
          exec: {command: [sidelock, health]}
          periodSeconds: 3
          timeoutSeconds: 3
          failureThreshold: 2
          terminationGracePeriodSeconds: 2
