# Runs one window inside the management cluster. docs/in-cluster.md has the steps.
apiVersion: batch/v1
kind: Job
metadata:
  name: refit-apply
  namespace: refit-system
spec:
  backoffLimit: 3
  podFailurePolicy:
    rules:
      # A cluster that manages itself drains this pod's own node. The next pod carries on.
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
      # Halted, blocked, refused or parked: each waits for a person.
      - action: FailJob
        onExitCodes: { operator: In, values: [1, 3, 4, 5] }
  template:
    spec:
      serviceAccountName: refit-apply
      restartPolicy: Never
      tolerations:
        - { key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule }
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: refit
          # Built from the Dockerfile, and pushed to a registry that the cluster can reach.
          image: registry.example.com/refit:0.1.0
          args:
            - apply
            - /change/plan.json
            - --auto-approve
            # Not --window, which would start afresh in each pod.
            - --until=2030-01-12T04:30Z
            - --filename=/change
          volumeMounts:
            - { name: change, mountPath: /change, readOnly: true }
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      volumes:
        # A Secret, because the hardware CSV beside the plan holds BMC passwords.
        - name: change
          secret: { secretName: refit-change }
