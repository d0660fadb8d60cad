apiVersion: 1
providers:
  - {name: inkpaw, type: file, options: {path: /etc/grafana/dashboards}}
