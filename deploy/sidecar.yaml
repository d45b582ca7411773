# A service with the agent beside it. Put your own service, schema and taps in place of the shop's.
apiVersion: v1
kind: ConfigMap
metadata:
  name: checkout-seffer
data:
  seffer.toml: |
    protos = ["shop.proto"]      # or leave this out, for server reflection

    [[tap]]
    listen = "0.0.0.0:7000"      # the Service leads here
    upstream = "127.0.0.1:5000"
    callee = "Checkout"

    [[tap]]
    listen = "127.0.0.1:7001"    # Checkout takes this for Cart
    upstream = "cart:5001"
    caller = "Checkout"
    callee = "Cart"
  shop.proto: |
    syntax = "proto3";
    package shop;
    message Order { repeated string items = 1; }
    service Checkout { rpc Place(Order) returns (Order); }
    service Cart { rpc Get(Order) returns (Order); }
---
apiVersion: v1
kind: Service
metadata:
  name: checkout
spec:
  selector: {app: checkout}
  ports:
    - {name: grpc, port: 5000, targetPort: tap, appProtocol: grpc}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
spec:
  replicas: 2
  selector:
    matchLabels: {app: checkout}
  template:
    metadata:
      labels: {app: checkout}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # As a native sidecar it starts before the service and ends after it.
        - name: seffer
          image: seffer:0.1.0
          restartPolicy: Always
          args:
            - record
            - /etc/seffer/seffer.toml
            - --otlp=http://seffer-collector:4317
            - --otlp-token-env=TOKEN
            - --metrics=0.0.0.0:9464
          env:
            - name: TOKEN
              valueFrom:
                secretKeyRef: {name: seffer, key: token}
            - name: SEFFER_FINGERPRINT_KEY
              valueFrom:
                secretKeyRef: {name: seffer, key: fingerprint-key, optional: true}
          ports:
            - {name: tap, containerPort: 7000}
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/seffer, readOnly: true}
      containers:
        - name: checkout
          image: checkout:1
          env:
            - {name: CART_ADDRESS, value: "127.0.0.1:7001"}
          readinessProbe:
            tcpSocket: {port: 5000}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: config
          configMap: {name: checkout-seffer}
