# For the Compose stack, whose DNS gives the address of every replica.
global: {scrape_interval: 5s, evaluation_interval: 15s}
rule_files: [alerts.yml]
scrape_configs:
  - job_name: underlay-api
    dns_sd_configs: [{names: [api], type: A, port: 9464, refresh_interval: 5s}]
  - job_name: underlay-worker
    dns_sd_configs: [{names: [worker], type: A, port: 9464, refresh_interval: 5s}]
