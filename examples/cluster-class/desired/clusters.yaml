apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: staging
  namespace: fleet
spec:
  topology:
    classRef: { name: standard }
    version: v1.34.2
    controlPlane: { replicas: 1 }
    workers:
      machineDeployments:
        - { name: web, class: general, replicas: 2 }
        - { name: batch, class: general, replicas: 1 }
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: shop
  namespace: fleet
spec:
  topology:
    classRef: { name: standard }
    version: v1.33.4
    controlPlane: { replicas: 3 }
    workers:
      machineDeployments:
        - { name: web, class: general, replicas: 2 }
