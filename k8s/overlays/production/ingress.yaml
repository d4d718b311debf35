apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: underlay
  # Any controller must stream bodies, leave their size to the API, and wait for a commit. This is how ingress-nginx is told.
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: "0"
    nginx.ingress.kubernetes.io/proxy-request-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "300"
    nginx.ingress.kubernetes.io/proxy-send-timeout: "300"
spec:
  tls:
    - {hosts: [underlay.example.org], secretName: underlay-tls}
  rules:
    - host: underlay.example.org
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: {service: {name: underlay-api, port: {name: http}}}
