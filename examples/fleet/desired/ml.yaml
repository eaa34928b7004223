apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: Cluster
metadata:
  name: ml
spec:
  kubernetesVersion: "1.34"
  managementCluster:
    name: mgmt
  datacenterRef:
    kind: TinkerbellDatacenterConfig
    name: ml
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
      host: 192.0.2.16
    machineGroupRef:
      kind: TinkerbellMachineConfig
      name: ml-cp
  workerNodeGroupConfigurations:
    - name: general
      count: 2
      machineGroupRef:
        kind: TinkerbellMachineConfig
        name: ml-general
    - name: gpu
      count: 6
      machineGroupRef:
        kind: TinkerbellMachineConfig
        name: ml-gpu
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellDatacenterConfig
metadata:
  name: ml
spec:
  tinkerbellIP: 192.0.2.11
  osImageURL: https://images.example.com/ubuntu-2404-kube-1-34.gz
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellMachineConfig
metadata:
  name: ml-cp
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
  name: ml-general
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
  name: ml-gpu
spec:
  hardwareSelector:
    type: gpu
  osFamily: ubuntu
  users:
    - name: ec2-user
      sshAuthorizedKeys:
        - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIEXAMPLEEXAMPLEEXAMPLEEXAMPLEEXAMPLEEXAMPLE0
