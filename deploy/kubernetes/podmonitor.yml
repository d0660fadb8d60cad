# Scrapes with a key, through the Prometheus Operator. `scrape-key` is one of the secret's `api-keys`:
#   kubectl create secret generic inkpaw --from-literal=api-keys=KEY1,KEY2 --from-literal=scrape-key=KEY2
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {name: inkpaw}
spec:
  jobLabel: app  # the alerts look for job="inkpaw"
  selector: {matchLabels: {app: inkpaw}}
  podMetricsEndpoints:
    - port: http
      authorization: {credentials: {name: inkpaw, key: scrape-key}}
