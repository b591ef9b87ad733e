# Three gaskets in front of two vLLM replicas. Needs Kubernetes 1.30, and this secret:
#   kubectl create secret generic gasket --from-literal=api-key=... --from-literal=engine-key=...
# Add --from-literal=hf-token=... for a gated model.
apiVersion: v1
kind: ConfigMap
metadata:
  name: gasket
data:
  GASKET_MODEL: openai/gpt-oss-20b
  # Each replica by its own name: gasket keeps a conversation on the one that has its prefix.
  GASKET_ENGINE: http://engine-0.engine:8000,http://engine-1.engine:8000
  GASKET_DRAIN_TIMEOUT: 5m
---
apiVersion: v1
kind: Service
metadata:
  name: gasket
spec:
  # A gasket remembers which engine has each of its conversations.
  sessionAffinity: ClientIP
  selector:
    app.kubernetes.io/name: gasket
  ports:
    - name: http
      port: 8400
      targetPort: http
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gasket
spec:
  replicas: 3
  selector:
    matchLabels:
      app.kubernetes.io/name: gasket
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gasket
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      # The pause before the stop, the drain, and a little more.
      terminationGracePeriodSeconds: 315
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: gasket
      containers:
        - name: gasket
          # Build deploy/Dockerfile, push it, and put its name here.
          image: registry.example.com/gasket:dev
          envFrom:
            - configMapRef:
                name: gasket
          env:
            - name: GASKET_API_KEY
              valueFrom:
                secretKeyRef: {name: gasket, key: api-key}
            - name: GASKET_ENGINE_KEY
              valueFrom:
                secretKeyRef: {name: gasket, key: engine-key}
            # The URL of a Redis. Without it, only the gasket that made a response can continue it.
            - name: GASKET_STORE
              valueFrom:
                secretKeyRef: {name: gasket, key: store, optional: true}
            - name: HF_TOKEN
              valueFrom:
                secretKeyRef: {name: gasket, key: hf-token, optional: true}
          ports:
            - name: http
              containerPort: 8400
          readinessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 5
          # /health fails while the engines are down, and restarting gasket would not help.
          livenessProbe:
            tcpSocket: {port: http}
          startupProbe:
            tcpSocket: {port: http}
            periodSeconds: 2
            failureThreshold: 150
          lifecycle:
            # Lets the Service forget this pod before it refuses requests.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: cache, mountPath: /cache}
      volumes:
        - name: cache
          emptyDir: {}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gasket
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: gasket
---
apiVersion: v1
kind: Service
metadata:
  name: engine
spec:
  clusterIP: None
  # gasket checks each replica's health itself.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: engine
  ports:
    - name: http
      port: 8000
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: engine
spec:
  serviceName: engine
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: engine
  template:
    metadata:
      labels:
        app.kubernetes.io/name: engine
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      containers:
        - name: vllm
          image: vllm/vllm-openai:v0.32.0
          # No reasoning or tool parser: gasket does that work.
          args: [$(MODEL), --enable-prompt-tokens-details, --enable-scale-out]
          env:
            - name: MODEL
              valueFrom:
                configMapKeyRef: {name: gasket, key: GASKET_MODEL}
            - name: VLLM_API_KEY
              valueFrom:
                secretKeyRef: {name: gasket, key: engine-key}
            - name: HF_TOKEN
              valueFrom:
                secretKeyRef: {name: gasket, key: hf-token, optional: true}
          ports:
            - name: http
              containerPort: 8000
          # An hour, to download and load.
          startupProbe:
            httpGet: {path: /health, port: http}
            failureThreshold: 360
          readinessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
          resources:
            limits:
              nvidia.com/gpu: 1
          volumeMounts:
            - {name: models, mountPath: /root/.cache/huggingface}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - name: shm
          emptyDir: {medium: Memory}
  volumeClaimTemplates:
    - metadata:
        name: models
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 100Gi
