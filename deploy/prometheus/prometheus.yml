global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  - job_name: inkpaw
    # With API keys on, add: authorization: {credentials_file: /path/to/one-key}
    static_configs:
      - targets: ["inkpaw:8000"]
