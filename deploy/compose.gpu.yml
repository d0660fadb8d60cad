# docker compose -f docker-compose.yml -f deploy/compose.gpu.yml up
services:
  inkpaw:
    build: {target: gpu}
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
