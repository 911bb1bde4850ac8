apiVersion: 1
providers:
  - name: gcnsched
    folder: gcnsched
    type: file
    options:
      path: /etc/grafana/dashboards
