apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: Cluster
metadata:
  name: staging
spec:
  kubernetesVersion: "1.33"
  managementCluster:
    name: mgmt
  datacenterRef:
    kind: TinkerbellDatacenterConfig
    name: staging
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
    count: 1
    endpoint:
      host: 192.0.2.13
    machineGroupRef:
      kind: TinkerbellMachineConfig
      name: staging-cp
  workerNodeGroupConfigurations:
    - name: general
      count: 2
      machineGroupRef:
        kind: TinkerbellMachineConfig
        name: staging-general
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellDatacenterConfig
metadata:
  name: staging
spec:
  tinkerbellIP: 192.0.2.11
  osImageURL: https://images.example.com/ubuntu-2404-kube-1-33.gz
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellMachineConfig
metadata:
  name: staging-cp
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
  name: staging-general
spec:
  hardwareSelector:
    type: general
  osFamily: ubuntu
  users:
    - name: ec2-user
      sshAuthorizedKeys:
        - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIEXAMPLEEXAMPLEEXAMPLEEXAMPLEEXAMPLEEXAMPLE0
