# It needs an image from the Dockerfile, an ingress with TLS for tools.example.com, a storage class
# that offers ReadWriteMany with file locks, an approver at the address below, and these:
#   kubectl create secret generic toolcell --from-env-file=keys.env
#   kubectl create configmap toolcell-users --from-file=deploy/users.toml
#   kubectl create configmap toolcell-policies --from-file=policies/
# keys.env holds TOOLCELL_APPROVER_TOKEN, the tokens that users.toml names, and the plugins' keys.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: toolcell
spec:
  selector:
    matchLabels: {app: toolcell}
  template:
    metadata:
      labels: {app: toolcell}
    spec:
      automountServiceAccountToken: false
      # Kubernetes would set TOOLCELL_PORT and the like for the service below.
      enableServiceLinks: false
      # Longer than the pause before SIGTERM and `--drain-timeout` together.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: toolcell
          image: registry.example.com/toolcell:0.1.0
          args:
            - serve
            - --stateless
            - --http=0.0.0.0:8080
            - --max-concurrent=16
            - --allow-host=tools.example.com
            - --allow-host=toolcell
            - --allow-host=toolcell.default.svc.cluster.local
            - --users=/etc/toolcell/users.toml
            - --approver=http://approver/questions
            - --state=/var/lib/toolcell/state
            - --keep-log
          envFrom:
            - secretRef: {name: toolcell}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          lifecycle:
            # New connections keep coming until every node has dropped the pod from the service.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            # 16 calls of 256 MiB, and the host.
            limits: {memory: 5Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: policies, mountPath: /srv/toolcell/policies, readOnly: true}
            # A whole folder, since a file mounted by `subPath` never changes.
            - {name: users, mountPath: /etc/toolcell, readOnly: true}
            - {name: data, mountPath: /var/lib/toolcell}
            - {name: cache, mountPath: /var/cache/toolcell}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: policies
          configMap: {name: toolcell-policies}
        - name: users
          configMap: {name: toolcell-users}
        - name: data
          persistentVolumeClaim: {claimName: toolcell}
        - name: cache
          emptyDir: {}
        - name: tmp
          emptyDir: {}
---
# Users' state, and the logs of all replicas: `kubectl exec deploy/toolcell -- toolcell log --summary`.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: toolcell
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 20Gi}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: toolcell
spec:
  schedule: "30 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: prune
              image: registry.example.com/toolcell:0.1.0
              args:
                - log
                - --prune=90d
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: data, mountPath: /var/lib/toolcell}
          volumes:
            - name: data
              persistentVolumeClaim: {claimName: toolcell}
---
apiVersion: v1
kind: Service
metadata:
  name: toolcell
spec:
  selector: {app: toolcell}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: toolcell
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: toolcell}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: toolcell
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: toolcell}
