name: inkpaw

services:
  inkpaw:
    build: {context: ., target: serve}
    ports: ["127.0.0.1:8000:8000"]
    environment: [INKPAW_API_KEYS]
    volumes: ["models:/models:ro"]
    stop_grace_period: 70s
    restart: unless-stopped

  # docker compose run --rm train train NAME --data /data/FOLDER
  train:
    profiles: [train]
    build: {context: ., target: train}
    volumes:
      - models:/models
      - reports:/reports
      - cache:/home/inkpaw/.cache
      - ./data:/data:ro

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      # No account and so no password: whoever is on this machine may look, and nobody may edit.
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/inkpaw.json
      # Each of these would otherwise call grafana.com or another host.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
    volumes:
      - ./deploy/grafana/datasource.yml:/etc/grafana/provisioning/datasources/inkpaw.yml:ro
      - ./deploy/grafana/provider.yml:/etc/grafana/provisioning/dashboards/inkpaw.yml:ro
      - ./deploy/grafana/dashboard.json:/etc/grafana/dashboards/inkpaw.json:ro
    restart: unless-stopped

volumes:
  models:
  reports:
  cache:
  prometheus:
