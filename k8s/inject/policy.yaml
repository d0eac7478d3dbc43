# Made by generate.py from policy.yaml.in and the parts in ../sidecar. Edit those.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: sidelock
spec:
  failurePolicy: Fail
  reinvocationPolicy: Never
  matchConstraints:
    objectSelector:
      matchLabels: {sidelock: inject}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
    - name: has-no-sidecar
      expression: |-
        !object.spec.?initContainers.orValue([]).exists(each, each.name == "sidelockd") &&
        !object.spec.?containers.orValue([]).exists(each, each.name == "sidelockd")
    # The kubelet runs a static pod from its file, whatever the API server makes of it.
    - name: is-not-static
      expression: |-
        !("kubernetes.io/config.mirror" in object.metadata.?annotations.orValue({}))
  variables:
    # This stays first, as users patch it by its place.
    - name: image
      expression: |-
        "localhost/sidelock:local"
    - name: given
      expression: object.metadata.?annotations.orValue({})
    - name: secret
      expression: variables.given[?"sidelock/secret"].orValue("sidelock")
    - name: metrics
      expression: |-
        variables.given[?"sidelock/metrics"].orValue(object.spec.?hostNetwork.orValue(false) ? "" : ":9479")
    - name: settings
      expression: |-
        [
          "allow-eviction",
          "identity",
          "log-format",
          "log-leases",
          "log-level",
          "metric-groups",
          "metrics",
          "prefix",
          "redis",
          "redis-ca",
          "redis-cert",
          "redis-key",
          "redis-password-file",
          "redis-server-name",
          "redisson",
          "redlock",
          "sentinel-password-file",
          "sentinel-user",
          "settle",
          "socket-mode",
          "trust-provider",
          "ttl"
        ]
          .filter(flag, "sidelock/" + flag in variables.given)
          .map(flag, {
            "name": "SIDELOCK_" + flag.upperAscii().replace("-", "_"),
            "value": string(variables.given["sidelock/" + flag])
          })
    - name: env
      expression: |-
        [
          dyn({
            "name": dyn("SIDELOCK_REDIS"),
            "valueFrom": dyn({"secretKeyRef": dyn({"name": dyn(variables.secret), "key": dyn("url")})})
          }),
          dyn({"name": "SIDELOCK_REDIS_PASSWORD_FILE", "value": "/etc/sidelock/password"}),
          dyn({
            "name": dyn("SIDELOCK_IDENTITY"),
            "valueFrom": dyn({"fieldRef": dyn({"fieldPath": "metadata.name"})})
          }),
          dyn({"name": "SIDELOCK_SOCKET_MODE", "value": "0666"}),
          dyn({
            "name": dyn("SIDELOCK_MAX_MEMORY"),
            "valueFrom": dyn({"resourceFieldRef": dyn({"resource": "limits.memory"})})
          }),
          dyn({"name": dyn("SIDELOCK_METRICS"), "value": dyn(variables.metrics)}),
          dyn({"name": "SIDELOCK_LOG_FORMAT", "value": "json"})
        ]
          .filter(ours, !variables.settings.exists(theirs, theirs.name == ours.name)) +
        dyn(variables.settings)
    # Any other address gives no port. The next policy refuses it, unless it is empty.
    - name: ports
      expression: |-
        variables.metrics.findAll("^(:[1-9][0-9]{0,4})?$")
          .filter(port, port != "")
          .map(port, {"name": dyn("sidelock"), "containerPort": dyn(int(port.substring(1)))})
    - name: sidecars
      expression: |-
        [
          dyn({
            "name": dyn("sidelockd"),
            "image": dyn(variables.image),
            "restartPolicy": dyn("Always"),
            "env": dyn(variables.env),
            "ports": dyn(variables.ports),
            "startupProbe": dyn(size(variables.ports) == 0 ? dyn({
              "exec": dyn({"command": dyn(["sidelock", "health"])}),
              "periodSeconds": dyn(1),
              "timeoutSeconds": dyn(3),
              "failureThreshold": dyn(60)
            }) : dyn({
              "httpGet": dyn({"port": "sidelock", "path": "/metrics"}),
              "periodSeconds": dyn(1),
              "timeoutSeconds": dyn(3),
              "failureThreshold": dyn(60)
            })),
            "livenessProbe": dyn(size(variables.ports) == 0 ? dyn({
              "exec": dyn({"command": dyn(["sidelock", "health"])}),
              "periodSeconds": dyn(3),
              "timeoutSeconds": dyn(3),
              "failureThreshold": dyn(2),
              "terminationGracePeriodSeconds": dyn(2)
            }) : dyn({
              "httpGet": dyn({"port": "sidelock", "path": "/metrics"}),
              "periodSeconds": dyn(2),
              "timeoutSeconds": dyn(2),
              "failureThreshold": dyn(3),
              "terminationGracePeriodSeconds": dyn(2)
            })),
            "resources": dyn({
              "requests": dyn({
                ?"cpu": [variables.given[?"sidelock/cpu-request"].orValue("100m")].filter(text, isQuantity(text))[?0],
                ?"memory": [variables.given[?"sidelock/memory-request"].orValue("64Mi")].filter(text, isQuantity(text))[?0]
              }),
              "limits": dyn({
                ?"cpu": [variables.given[?"sidelock/cpu-limit"].orValue("100m")].filter(text, isQuantity(text))[?0],
                ?"memory": [variables.given[?"sidelock/memory-limit"].orValue("64Mi")].filter(text, isQuantity(text))[?0]
              })
            }),
            "terminationMessagePolicy": dyn("FallbackToLogsOnError"),
            "securityContext": dyn({
              "runAsNonRoot": dyn(true),
              "allowPrivilegeEscalation": dyn(false),
              "readOnlyRootFilesystem": dyn(true),
              "capabilities": dyn({"drop": dyn(["ALL"])}),
              "seccompProfile": dyn({"type": "RuntimeDefault"})
            }),
            "volumeMounts": dyn([
              dyn({"name": "sidelock", "mountPath": "/run/sidelock"}),
              dyn({
                "name": dyn("sidelock-secret"),
                "mountPath": dyn("/etc/sidelock"),
                "readOnly": dyn(true)
              })
            ])
          }),
          dyn({
            "name": dyn("sidelock-install"),
            "image": dyn(variables.image),
            "command": dyn(["sidelock", "install", "/run/sidelock"]),
            "resources": dyn({
              "requests": dyn({"cpu": "100m", "memory": "64Mi"}),
              "limits": dyn({"cpu": "100m", "memory": "64Mi"})
            }),
            "terminationMessagePolicy": dyn("FallbackToLogsOnError"),
            "securityContext": dyn({
              "runAsNonRoot": dyn(true),
              "allowPrivilegeEscalation": dyn(false),
              "readOnlyRootFilesystem": dyn(true),
              "capabilities": dyn({"drop": dyn(["ALL"])}),
              "seccompProfile": dyn({"type": "RuntimeDefault"})
            }),
            "volumeMounts": dyn([dyn({"name": "sidelock", "mountPath": "/run/sidelock"})])
          })
        ]
    - name: volumes
      expression: |-
        [
          dyn({
            "name": dyn("sidelock"),
            "emptyDir": dyn({"medium": "Memory", "sizeLimit": "16Mi"})
          }),
          dyn({
            "name": dyn("sidelock-secret"),
            "secret": dyn({"secretName": dyn(variables.secret)})
          })
        ]
    - name: mount
      expression: |-
        {"name": dyn("sidelock"), "mountPath": dyn("/run/sidelock"), "readOnly": dyn(true)}
  mutations:
    # The mount goes first, to every container that lacks it.
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          object.spec.?containers.orValue([])
            .filter(each, !each.?volumeMounts.orValue([]).exists(mount,
              mount.name == variables.mount.name && mount.mountPath == variables.mount.mountPath))
            .map(each, JSONPatch{
              op: "add",
              path: "/spec/containers/" +
                string(object.spec.containers.map(other, other.name).indexOf(each.name)) +
                (has(each.volumeMounts) ? "/volumeMounts/-" : "/volumeMounts"),
              value: has(each.volumeMounts) ? dyn(variables.mount) : dyn([variables.mount])
            })
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          object.spec.?initContainers.orValue([])
            .filter(each, !each.?volumeMounts.orValue([]).exists(mount,
              mount.name == variables.mount.name && mount.mountPath == variables.mount.mountPath))
            .map(each, JSONPatch{
              op: "add",
              path: "/spec/initContainers/" +
                string(object.spec.initContainers.map(other, other.name).indexOf(each.name)) +
                (has(each.volumeMounts) ? "/volumeMounts/-" : "/volumeMounts"),
              value: has(each.volumeMounts) ? dyn(variables.mount) : dyn([variables.mount])
            })
    # Ours go before the pod's own init containers, so that those can take locks too.
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          (has(object.spec.initContainers) ? [] :
            [JSONPatch{op: "add", path: "/spec/initContainers", value: []}]) +
          variables.sidecars.map(ours, JSONPatch{
            op: "add",
            path: "/spec/initContainers/" + string(variables.sidecars.map(each, each.name).indexOf(ours.name)),
            value: ours
          }) +
          (has(object.spec.volumes) ? [] : [JSONPatch{op: "add", path: "/spec/volumes", value: []}]) +
          variables.volumes.map(ours, JSONPatch{op: "add", path: "/spec/volumes/-", value: ours})
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: sidelock
spec:
  policyName: sidelock
---
# A misspelt setting would otherwise be ignored in silence.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sidelock-annotations
spec:
  failurePolicy: Fail
  matchConstraints:
    objectSelector:
      matchLabels: {sidelock: inject}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  variables:
    - name: given
      expression: object.metadata.?annotations.orValue({})
    - name: known
      expression: |-
        [
          "allow-eviction",
          "cpu-limit",
          "cpu-request",
          "identity",
          "log-format",
          "log-leases",
          "log-level",
          "memory-limit",
          "memory-request",
          "metric-groups",
          "metrics",
          "prefix",
          "redis",
          "redis-ca",
          "redis-cert",
          "redis-key",
          "redis-password-file",
          "redis-server-name",
          "redisson",
          "redlock",
          "secret",
          "sentinel-password-file",
          "sentinel-user",
          "settle",
          "socket-mode",
          "trust-provider",
          "ttl"
        ]
    - name: unknown
      expression: |-
        variables.given.filter(key, key.startsWith("sidelock/") && !(key.substring(9) in variables.known))
    - name: unreadable
      expression: |-
        variables.given.filter(key, key.matches("^sidelock/.*-(request|limit)$") &&
          variables.given[key] != "" && !isQuantity(variables.given[key]))
  validations:
    - expression: size(variables.unknown) == 0
      messageExpression: |-
        "Sidelock has no annotation " + variables.unknown[0] + "; it has " + variables.known.join(", ")
    - expression: variables.given[?"sidelock/metrics"].orValue("").matches("^(:[1-9][0-9]{0,4})?$")
      message: sidelock/metrics takes a port, as in ":9480", or "" for no metrics
    - expression: size(variables.unreadable) == 0
      messageExpression: variables.unreadable[0] + " takes a quantity, such as 100m or 256Mi"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sidelock-annotations
spec:
  policyName: sidelock-annotations
  validationActions: [Deny]
