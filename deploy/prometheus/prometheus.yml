# For Compose, where a service's name resolves to each of its containers.
global:
  scrape_interval: 5s
  evaluation_interval: 15s

# The alerts are kept in the chart, because Helm reads no file outside a chart's folder.
rule_files: [../helm/proofmill/files/alerts.yml]

scrape_configs:
  - job_name: proofmill-api
    dns_sd_configs:
      - {names: [api], type: A, port: 9464, refresh_interval: 5s}
  - job_name: proofmill-worker
    dns_sd_configs:
      - {names: [worker], type: A, port: 9464, refresh_interval: 5s}
