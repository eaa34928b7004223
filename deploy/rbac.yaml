# Two service accounts: refit-plan can only read, and refit-apply can also make a plan's writes.
# Upgrading charts, CRDs or providers installs RBAC and CRDs, which takes an administrator.
apiVersion: v1
kind: Namespace
metadata:
  name: refit-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: refit-plan
  namespace: refit-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: refit-apply
  namespace: refit-system
---
# For plan, verify, snapshot, providers and status. It reads no Secret, so a plan made with it says that BMC
# credentials, helm releases and workload clusters were not compared, and that local data was not checked.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: refit-plan
rules:
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system, refit-system]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list]
  - apiGroups:
      - anywhere.eks.amazonaws.com
      - distro.eks.amazonaws.com
      - cluster.x-k8s.io
      - controlplane.cluster.x-k8s.io
      - bootstrap.cluster.x-k8s.io
      - infrastructure.cluster.x-k8s.io
      - clusterctl.cluster.x-k8s.io
      - operator.cluster.x-k8s.io
      - runtime.cluster.x-k8s.io
    resources: ["*"]
    verbs: [get, list]
  - apiGroups: [tinkerbell.org]
    resources: [hardware, workflows]
    verbs: [get, list]
  - apiGroups: [bmc.tinkerbell.org]
    resources: [machines, jobs, baseboardmanagements]
    verbs: [get, list]
  - apiGroups: [metal3.io, ipam.metal3.io]
    resources: [baremetalhosts, ippools]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: refit-apply
rules:
  - apiGroups: [anywhere.eks.amazonaws.com]
    resources: [clusters]
    verbs: [patch]
  - apiGroups: [anywhere.eks.amazonaws.com]
    resources:
      - tinkerbelldatacenterconfigs
      - tinkerbellmachineconfigs
      - tinkerbelltemplateconfigs
      - oidcconfigs
      - awsiamconfigs
      - fluxconfigs
      - gitopsconfigs
    verbs: [create, patch]
  # No role here can delete a cluster, a control plane or a worker group.
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, clusterclasses, machinedeployments, machinepools]
    verbs: [create, patch]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources:
      - kubeadmcontrolplanes
      - rke2controlplanes
      - kthreescontrolplanes
      - taloscontrolplanes
      - k0scontrolplanes
      - k0smotroncontrolplanes
      - kamajicontrolplanes
    verbs: [create, patch]
  - apiGroups: [controlplane.cluster.x-k8s.io, bootstrap.cluster.x-k8s.io]
    resources:
      - rke2controlplanetemplates
      - kthreescontrolplanetemplates
      - k0scontrolplanetemplates
      - k0smotroncontrolplanetemplates
      - kamajicontrolplanetemplates
      - rke2configtemplates
      - kthreesconfigtemplates
      - talosconfigtemplates
      - k0sworkerconfigtemplates
    verbs: [create, patch, delete]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinesets]
    verbs: [patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines]
    verbs: [patch, delete]
  - apiGroups: [controlplane.cluster.x-k8s.io, bootstrap.cluster.x-k8s.io, infrastructure.cluster.x-k8s.io]
    # Add the templates of any other infrastructure provider.
    resources: [kubeadmcontrolplanetemplates, kubeadmconfigtemplates, tinkerbellmachinetemplates]
    verbs: [create, patch, delete]
  - apiGroups: [infrastructure.cluster.x-k8s.io, ipam.metal3.io]
    resources: [tinkerbellclusters, metal3clusters, metal3datatemplates, ippools]
    verbs: [create, patch]
  - apiGroups: [infrastructure.cluster.x-k8s.io, metal3.io]
    resources: [metal3machinetemplates, baremetalhosts]
    verbs: [create, patch, delete]
  - apiGroups: [tinkerbell.org, bmc.tinkerbell.org]
    resources: [hardware, machines]
    verbs: [create, patch, delete]
  - apiGroups: [bmc.tinkerbell.org]
    resources: [jobs]
    verbs: [delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: refit-journal-reader
  namespace: refit-system
rules:
  - apiGroups: ["", coordination.k8s.io]
    resources: [configmaps, leases]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: refit-journal-writer
  namespace: refit-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, update, delete]
---
# BMC credentials and workload kubeconfigs. Without EKS Anywhere, put this Role and its binding in each
# namespace that holds clusters or hardware.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: refit-secrets
  namespace: eksa-system
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: refit-plan
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: refit-plan }
subjects:
  - { kind: ServiceAccount, name: refit-plan, namespace: refit-system }
  - { kind: ServiceAccount, name: refit-apply, namespace: refit-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: refit-apply
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: refit-apply }
subjects:
  - { kind: ServiceAccount, name: refit-apply, namespace: refit-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: refit-journal-reader
  namespace: refit-system
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: refit-journal-reader }
subjects:
  - { kind: ServiceAccount, name: refit-plan, namespace: refit-system }
  - { kind: ServiceAccount, name: refit-apply, namespace: refit-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: refit-journal-writer
  namespace: refit-system
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: refit-journal-writer }
subjects:
  - { kind: ServiceAccount, name: refit-apply, namespace: refit-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: refit-secrets
  namespace: eksa-system
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: refit-secrets }
subjects:
  - { kind: ServiceAccount, name: refit-apply, namespace: refit-system }
