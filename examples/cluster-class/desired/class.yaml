apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: standard
  namespace: fleet
spec:
  infrastructure:
    templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
      kind: DockerClusterTemplate
      name: standard
  controlPlane:
    templateRef:
      apiVersion: controlplane.cluster.x-k8s.io/v1beta2
      kind: KubeadmControlPlaneTemplate
      name: standard
    machineInfrastructure:
      templateRef:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: DockerMachineTemplate
        name: standard-control-plane
  workers:
    machineDeployments:
      - class: general
        bootstrap:
          templateRef:
            apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
            kind: KubeadmConfigTemplate
            name: standard-general
        infrastructure:
          templateRef:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
            kind: DockerMachineTemplate
            name: standard-general
  variables:
    - name: workerImage
      required: true
      schema:
        openAPIV3Schema:
          type: string
          default: images.example.com/node:stable
  patches:
    - name: workerImage
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
            kind: DockerMachineTemplate
            matchResources:
              machineDeploymentClass: { names: [general] }
          jsonPatches:
            - op: add
              path: /spec/template/spec/customImage
              valueFrom: { variable: workerImage }
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DockerClusterTemplate
metadata:
  name: standard
  namespace: fleet
spec:
  template:
    spec:
      loadBalancer: { imageRepository: images.example.com }
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlaneTemplate
metadata:
  name: standard
  namespace: fleet
spec:
  template:
    spec:
      kubeadmConfigSpec:
        clusterConfiguration:
          apiServer:
            extraArgs:
              - { name: audit-log-maxage, value: "30" }
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DockerMachineTemplate
metadata:
  name: standard-control-plane
  namespace: fleet
spec:
  template:
    spec:
      preLoadImages: [images.example.com/etcd-backup:1.0]
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DockerMachineTemplate
metadata:
  name: standard-general
  namespace: fleet
spec:
  template:
    spec:
      preLoadImages: [images.example.com/log-shipper:2.3]
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: standard-general
  namespace: fleet
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          kubeletExtraArgs:
            - { name: max-pods, value: "200" } # reaches every cluster of the class
