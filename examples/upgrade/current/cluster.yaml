apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: Cluster
metadata:
  name: prod
spec:
  kubernetesVersion: "1.33"
  managementCluster:
    name: prod
  datacenterRef:
    kind: TinkerbellDatacenterConfig
    name: prod
  clusterNetwork:
    cniConfig:
      cilium: {}
    pods:
      cidrBlocks:
        - 192.168.0.0/16
    services:
      cidrBlocks:
        - 10.96.0.0/12
  controlPlaneConfiguration:
    count: 3
    endpoint:
      host: 192.0.2.10
    machineGroupRef:
      kind: TinkerbellMachineConfig
      name: prod-cp
  workerNodeGroupConfigurations:
    - name: general
      count: 4
      machineGroupRef:
        kind: TinkerbellMachineConfig
        name: prod-general
      upgradeRolloutStrategy:
        type: RollingUpdate
        rollingUpdate:
          maxSurge: 2
          maxUnavailable: 0
    - name: gpu
      count: 3
      machineGroupRef:
        kind: TinkerbellMachineConfig
        name: prod-gpu
      upgradeRolloutStrategy:
        type: RollingUpdate
        rollingUpdate:
          maxSurge: 1
          maxUnavailable: 0
    - name: storage
      count: 2
      machineGroupRef:
        kind: TinkerbellMachineConfig
        name: prod-storage
      upgradeRolloutStrategy:
        type: RollingUpdate
        rollingUpdate:
          maxSurge: 0
          maxUnavailable: 1
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellDatacenterConfig
metadata:
  name: prod
spec:
  tinkerbellIP: 192.0.2.11
  osImageURL: https://images.example.com/ubuntu-2404-kube-1-33.gz
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellMachineConfig
metadata:
  name: prod-cp
spec:
  hardwareSelector:
    type: cp
  osFamily: ubuntu
  users:
    - name: ec2-user
      sshAuthorizedKeys:
        - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIEXAMPLEEXAMPLEEXAMPLEEXAMPLEEXAMPLEEXAMPLE0
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellMachineConfig
metadata:
  name: prod-general
spec:
  hardwareSelector:
    type: general
  osFamily: ubuntu
  users:
    - name: ec2-user
      sshAuthorizedKeys:
        - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIEXAMPLEEXAMPLEEXAMPLEEXAMPLEEXAMPLEEXAMPLE0
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellMachineConfig
metadata:
  name: prod-gpu
spec:
  hardwareSelector:
    type: gpu
  osFamily: ubuntu
  users:
    - name: ec2-user
      sshAuthorizedKeys:
        - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIEXAMPLEEXAMPLEEXAMPLEEXAMPLEEXAMPLEEXAMPLE0
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellMachineConfig
metadata:
  name: prod-storage
spec:
  hardwareSelector:
    type: storage
  osFamily: ubuntu
  users:
    - name: ec2-user
      sshAuthorizedKeys:
        - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIEXAMPLEEXAMPLEEXAMPLEEXAMPLEEXAMPLEEXAMPLE0
