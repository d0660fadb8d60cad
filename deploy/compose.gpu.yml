# docker compose -f docker-compose.yml -f deploy/compose.gpu.yml up
services:
  inkpaw:
    image: inkpaw-gpu  # under the default name, Compose would reuse the CPU image
    environment: [INKPAW_DEVICE=cuda]  # it fails at start, and never falls back to the CPU
    build: {target: gpu}
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
