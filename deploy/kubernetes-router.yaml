# SGLang's router with two prefill and two decode workers, in place of the engines of kubernetes.yaml.
# docs/large-deployments.md has the commands.
apiVersion: v1
kind: ConfigMap
metadata:
  name: gasket
data:
  GASKET_MODEL: openai/gpt-oss-20b
  # The router alone, and never its workers.
  GASKET_ENGINE: http://router:30000
  GASKET_DRAIN_TIMEOUT: 5m
---
# The router and the workers have no key, so only gasket may reach them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: behind-gasket
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/component: behind-gasket
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: gasket
        - podSelector:
            matchLabels:
              app.kubernetes.io/component: behind-gasket
---
apiVersion: v1
kind: Service
metadata:
  name: router
spec:
  selector:
    app.kubernetes.io/name: router
  ports:
    - name: http
      port: 30000
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: router
spec:
  # The manual policy remembers its choices in memory, so a second router would choose otherwise.
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: router
  template:
    metadata:
      labels:
        app.kubernetes.io/name: router
        app.kubernetes.io/component: behind-gasket
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      containers:
        - name: router
          # Build an image that has run pip install sglang-router==0.3.2, and put its name here.
          image: registry.example.com/sglang-router:0.3.2
          command: [python3, -m, sglang_router.launch_router]
          args: [
            --host, 0.0.0.0, --port, "30000", --pd-disaggregation,
            --policy, manual, --assignment-mode, min_load,
            --prefill, "http://prefill-0.prefill:30000", "8998", --prefill, "http://prefill-1.prefill:30000", "8998",
            --decode, "http://decode-0.decode:30000", --decode, "http://decode-1.decode:30000",
            --worker-startup-timeout-secs, "3600", --health-check-interval-secs, "5",
          ]
          readinessProbe:
            httpGet: {path: /readiness, port: 30000}
          livenessProbe:
            httpGet: {path: /liveness, port: 30000}
          resources:
            requests: {cpu: "1", memory: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: prefill
spec:
  clusterIP: None
  # The router checks each worker's health itself.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: prefill
  ports:
    - name: http
      port: 30000
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: prefill
spec:
  serviceName: prefill
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: prefill
  template:
    metadata:
      labels:
        app.kubernetes.io/name: prefill
        app.kubernetes.io/component: behind-gasket
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      containers:
        - name: sglang
          image: lmsysorg/sglang:v0.5.23
          command: [python3, -m, sglang.launch_server]
          # No reasoning or tool parser: gasket does that work. Add your fabric's flags, such as --disaggregation-ib-device.
          args:
            - --model-path=$(MODEL)
            - --host=0.0.0.0
            - --port=30000
            - --incremental-streaming-output
            - --disaggregation-mode=prefill
            - --disaggregation-bootstrap-port=8998
          env:
            - name: MODEL
              valueFrom:
                configMapKeyRef: {name: gasket, key: GASKET_MODEL}
            - name: HF_TOKEN
              valueFrom:
                secretKeyRef: {name: gasket, key: hf-token, optional: true}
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
---
apiVersion: v1
kind: Service
metadata:
  name: decode
spec:
  clusterIP: None
  # The router checks each worker's health itself.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: decode
  ports:
    - name: http
      port: 30000
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: decode
spec:
  serviceName: decode
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: decode
  template:
    metadata:
      labels:
        app.kubernetes.io/name: decode
        app.kubernetes.io/component: behind-gasket
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      containers:
        - name: sglang
          image: lmsysorg/sglang:v0.5.23
          command: [python3, -m, sglang.launch_server]
          # No reasoning or tool parser: gasket does that work. Add your fabric's flags, such as --disaggregation-ib-device.
          args:
            - --model-path=$(MODEL)
            - --host=0.0.0.0
            - --port=30000
            - --incremental-streaming-output
            - --disaggregation-mode=decode
          env:
            - name: MODEL
              valueFrom:
                configMapKeyRef: {name: gasket, key: GASKET_MODEL}
            - name: HF_TOKEN
              valueFrom:
                secretKeyRef: {name: gasket, key: hf-token, optional: true}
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
