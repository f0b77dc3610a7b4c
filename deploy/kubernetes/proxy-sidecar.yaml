# An application with the proxy beside it in each pod. Native sidecars need Kubernetes 1.29 or later.
#
# The topology file has:
#
#   proxies:
#     web:
#       region: sao-paulo
#       listen: [{address: "127.0.0.1:6432", service: orders}]
#       health: "0.0.0.0:7482"
#
# After drctl init and drctl apply, put the proxy's directory in a Secret:
#
#   kubectl create secret generic failoverd-web --from-file=nodes/web
#
# The pods must reach the servers, the agents and PostgreSQL, and the service's hba must admit
# the pods' addresses. An application on 127.0.0.1 counts as coming from its pod's address.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 3
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      initContainers:
        # A Secret is read-only and root's. The proxy renews its certificate, and wants its key to be private.
        - name: proxy-directory
          image: registry.example.com/failoverd
          args: [sh, -c, "install -D -m 0600 -t /node/web /secret/*"]
          securityContext: &confined
            runAsNonRoot: true
            runAsUser: 999
            runAsGroup: 999
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: proxy-secret, mountPath: /secret, readOnly: true}
            - {name: proxy-directory, mountPath: /node}
        # restartPolicy makes it a sidecar, which starts before the application and stops after it.
        - name: proxy
          image: registry.example.com/failoverd
          restartPolicy: Always
          args: [failoverd, proxy, --dir, /node/web]
          ports:
            - {name: proxy-health, containerPort: 7482}
          # There is no readiness probe, which would take every pod out of service at once during a failover.
          startupProbe:
            httpGet: {path: /livez, port: proxy-health}
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /livez, port: proxy-health}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 64Mi}
          securityContext: *confined
          volumeMounts:
            - {name: proxy-directory, mountPath: /node}
      containers:
        - name: shop
          image: registry.example.com/shop
          env:
            - {name: PGHOST, value: 127.0.0.1}
            - {name: PGPORT, value: "6432"}
      volumes:
        - name: proxy-secret
          secret: {secretName: failoverd-web}
        # Set no fsGroup on the pod: it can open the key to the group, and the proxy then refuses to start.
        - name: proxy-directory
          emptyDir: {medium: Memory}
