# Debian's own HIP: 5.2 on bookworm, 5.7 on trixie, 6.x on forky. No CuPy wheel fits them, so its cells only compile.
ARG BASE=debian:bookworm
FROM ${BASE}

RUN apt-get update \
 && apt-get install -y --no-install-recommends g++ make python3-venv \
 && rm -rf /var/lib/apt/lists/*
ENV PATH=/opt/python/bin:${PATH}
RUN python3 -m venv /opt/python && pip install --no-cache-dir numpy

RUN apt-get update \
 && apt-get install -y --no-install-recommends hipcc \
 && rm -rf /var/lib/apt/lists/*
ENV HIP_PLATFORM=amd
