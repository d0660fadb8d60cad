# Targets: `serve` (the default), `gpu`, and `train` for the training job.
# BASE is any image with Python 3.14 and its venv module.
ARG BASE=docker.io/library/python:3.14-slim

FROM ${BASE} AS source
RUN python3 -m venv /opt/inkpaw
ENV PATH=/opt/inkpaw/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
COPY . /source
WORKDIR /source

FROM source AS build-serve
RUN pip install -c constraints.txt ".[cpu,grpc]" && inkpaw models pull --backbone-dir /opt/backbones

FROM build-serve AS build-train
RUN pip install -c constraints.txt ".[cpu,train]"

# The GPU wheel brings CUDA with it. The host adds only its driver.
FROM source AS build-gpu
RUN pip install -c constraints.txt -c constraints-gpu.txt ".[gpu,grpc]" && inkpaw models pull --backbone-dir /opt/backbones

FROM ${BASE} AS runtime
RUN useradd --uid 10001 --create-home inkpaw && install -d -o inkpaw /models /reports /home/inkpaw/.cache
ENV PATH=/opt/inkpaw/bin:$PATH INKPAW_HOST=0.0.0.0 INKPAW_MODELS=/models INKPAW_BACKBONE_DIR=/opt/backbones
USER 10001
WORKDIR /
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=20s CMD ["python", "-c", "import os, http.client as h; c = h.HTTPConnection('127.0.0.1', int(os.environ.get('INKPAW_PORT', 8000)), 5); c.request('GET', '/health/ready'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["inkpaw"]
CMD ["serve"]

FROM runtime AS train
COPY --from=build-train /opt /opt
HEALTHCHECK NONE
CMD ["train", "digits"]

FROM runtime AS gpu
COPY --from=build-gpu /opt /opt
ENV INKPAW_DEVICE=cuda NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM runtime AS serve
COPY --from=build-serve /opt /opt
