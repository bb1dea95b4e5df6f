# A C++ compiler, Python and NumPy: enough for emulated and host cells.
ARG BASE=debian:bookworm
FROM ${BASE}

RUN apt-get update \
 && apt-get install -y --no-install-recommends g++ make python3-venv \
 && rm -rf /var/lib/apt/lists/*
ENV PATH=/opt/python/bin:${PATH}
RUN python3 -m venv /opt/python && pip install --no-cache-dir numpy
