apiVersion: 1
providers:
  - name: underlay
    type: file
    options: {path: /etc/grafana/dashboards}
