apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: { name: cell, namespace: cell }
spec:
  controlPlaneRef: { apiGroup: controlplane.cluster.x-k8s.io, kind: RKE2ControlPlane, name: cell }
  infrastructureRef: { apiGroup: infrastructure.cluster.x-k8s.io, kind: Metal3Cluster, name: cell }
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Metal3Cluster
metadata: { name: cell, namespace: cell }
spec:
  controlPlaneEndpoint: { host: 192.0.2.10, port: 6443 }
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: RKE2ControlPlane
metadata: { name: cell, namespace: cell }
spec:
  version: v1.33.5+rke2r1
  replicas: 3
  rolloutStrategy:
    type: RollingUpdate
    rollingUpdate: { maxSurge: 1 }
  machineTemplate:
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: Metal3MachineTemplate
        name: cp
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Metal3MachineTemplate
metadata: { name: cp, namespace: cell }
spec:
  template:
    spec:
      hostSelector:
        matchLabels: { role: cp }
      dataTemplate: { name: cell-network }
      image:
        url: http://192.0.2.5/node-v1.33.5.raw
        checksum: http://192.0.2.5/node-v1.33.5.raw.sha256
        checksumType: sha256
        diskFormat: raw
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: { name: web, namespace: cell }
spec:
  clusterName: cell
  replicas: 2
  rollout:
    strategy:
      type: RollingUpdate
      rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: { pool: web }
  template:
    metadata:
      labels: { pool: web }
    spec:
      clusterName: cell
      version: v1.33.5+rke2r1
      bootstrap:
        configRef: { apiGroup: bootstrap.cluster.x-k8s.io, kind: RKE2ConfigTemplate, name: agent }
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: Metal3MachineTemplate
        name: web
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Metal3MachineTemplate
metadata: { name: web, namespace: cell }
spec:
  template:
    spec:
      hostSelector:
        matchLabels: { role: web }
      dataTemplate: { name: cell-network }
      image:
        url: http://192.0.2.5/node-v1.33.5.raw
        checksum: http://192.0.2.5/node-v1.33.5.raw.sha256
        checksumType: sha256
        diskFormat: raw
---
# Each storage node is rebuilt on its own host, whose data disks are left as they are.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: { name: storage, namespace: cell }
spec:
  clusterName: cell
  replicas: 2
  rollout:
    strategy:
      type: RollingUpdate
      rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
  selector:
    matchLabels: { pool: storage }
  template:
    metadata:
      labels: { pool: storage }
    spec:
      clusterName: cell
      version: v1.33.5+rke2r1
      bootstrap:
        configRef: { apiGroup: bootstrap.cluster.x-k8s.io, kind: RKE2ConfigTemplate, name: agent }
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: Metal3MachineTemplate
        name: storage
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Metal3MachineTemplate
metadata: { name: storage, namespace: cell }
spec:
  nodeReuse: true
  template:
    spec:
      automatedCleaningMode: disabled
      hostSelector:
        matchLabels: { role: storage }
      dataTemplate: { name: cell-network }
      image:
        url: http://192.0.2.5/node-v1.33.5.raw
        checksum: http://192.0.2.5/node-v1.33.5.raw.sha256
        checksumType: sha256
        diskFormat: raw
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: RKE2ConfigTemplate
metadata: { name: agent, namespace: cell }
spec:
  template:
    spec:
      agentConfig: { format: cloud-config }
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Metal3DataTemplate
metadata: { name: cell-network, namespace: cell }
spec:
  clusterName: cell
  networkData:
    links:
      ethernets:
        - { id: eno1, type: phy, macAddress: { fromHostInterface: eno1 } }
    networks:
      ipv4:
        - { id: nodes, link: eno1, ipAddressFromIPPool: nodes }
---
apiVersion: ipam.metal3.io/v1alpha1
kind: IPPool
metadata: { name: nodes, namespace: cell }
spec:
  namePrefix: nodes
  prefix: 24
  gateway: 192.0.2.1
  pools:
    - { start: 192.0.2.100, end: 192.0.2.119 }
