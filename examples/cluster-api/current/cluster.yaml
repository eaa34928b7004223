apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata:
  name: edge
  namespace: metal
spec:
  controlPlaneEndpoint: { host: 192.0.2.10, port: 6443 }
  clusterNetwork:
    pods: { cidrBlocks: [10.244.0.0/16] }
    services: { cidrBlocks: [10.96.0.0/12] }
  controlPlaneRef:
    apiVersion: controlplane.cluster.x-k8s.io/v1beta1
    kind: KubeadmControlPlane
    name: edge-control-plane
  infrastructureRef:
    apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
    kind: TinkerbellCluster
    name: edge
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: TinkerbellCluster
metadata:
  name: edge
  namespace: metal
spec:
  imageLookupBaseRegistry: images.example.com/edge
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta1
kind: KubeadmControlPlane
metadata:
  name: edge-control-plane
  namespace: metal
spec:
  version: v1.33.5
  replicas: 3
  machineTemplate:
    nodeDrainTimeout: 20m
    infrastructureRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
      kind: TinkerbellMachineTemplate
      name: edge-control-plane
  kubeadmConfigSpec:
    clusterConfiguration:
      apiServer:
        extraArgs:
          audit-log-maxage: "30"
    initConfiguration:
      nodeRegistration:
        kubeletExtraArgs: { provider-id: PROVIDER_ID }
    joinConfiguration:
      nodeRegistration:
        kubeletExtraArgs: { provider-id: PROVIDER_ID }
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: TinkerbellMachineTemplate
metadata:
  name: edge-control-plane
  namespace: metal
spec:
  template:
    spec:
      imageLookupOSVersion: "22.04"
      hardwareAffinity:
        required:
          - labelSelector:
              matchLabels: { type: cp }
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineDeployment
metadata:
  name: edge-workers
  namespace: metal
spec:
  clusterName: edge
  replicas: 3
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: { pool: workers }
  template:
    metadata:
      labels: { pool: workers }
    spec:
      clusterName: edge
      version: v1.33.5
      bootstrap:
        configRef:
          apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
          kind: KubeadmConfigTemplate
          name: edge-workers
      infrastructureRef:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
        kind: TinkerbellMachineTemplate
        name: edge-workers
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: TinkerbellMachineTemplate
metadata:
  name: edge-workers
  namespace: metal
spec:
  template:
    spec:
      imageLookupOSVersion: "22.04"
      hardwareAffinity:
        required:
          - labelSelector:
              matchLabels: { type: worker }
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
kind: KubeadmConfigTemplate
metadata:
  name: edge-workers
  namespace: metal
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          kubeletExtraArgs: { provider-id: PROVIDER_ID, max-pods: "110" }
