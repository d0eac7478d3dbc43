apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
clusterDNS: [203.0.113.15]
clusterDomain: cluster.local
resolvConf: ""
runtimeRequestTimeout: 10m
# A changed Secret reaches its pods at the next sync, which is otherwise a minute away.
syncFrequency: 20s
authentication:
  x509: {clientCAFile: client.crt}
