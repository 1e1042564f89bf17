# The image for amd64 and arm64, and the Home Assistant app. Debian, since numba has no musl wheels.
ARG BASE=docker.io/library/debian:trixie-slim

FROM ${BASE} AS python
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ca-certificates python3 tzdata \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb

FROM python AS packages
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends python3-pip \
    && pip install --no-cache-dir --target /opt/uv uv==0.14.0
ENV UV_PROJECT_ENVIRONMENT=/opt/stillroom UV_PYTHON=/usr/bin/python3 UV_NO_CACHE=1
WORKDIR /source
COPY pyproject.toml uv.lock ./
RUN /opt/uv/bin/uv sync --frozen --no-dev --no-install-project
COPY LICENSE README.md ./
COPY src src
RUN /opt/uv/bin/uv sync --frozen --no-dev --no-editable

FROM python
COPY --from=packages /opt/stillroom /opt/stillroom
# numba keeps compiled code per processor. A generic one's serves wherever the image runs.
ENV PATH=/opt/stillroom/bin:$PATH NUMBA_CPU_NAME=generic NUMBA_CACHE_DIR=/var/cache/stillroom \
    STILLROOM_WEB_HOST=0.0.0.0 STILLROOM_WEB_PORT=8750
# numba passes over a cache that it cannot write to, whichever user the container runs as.
RUN python -m stillroom.service.install.warmup \
    && for radio in esp32 nexmon intel atheros; do \
        stillroom simulate break-in --radio "$radio" --output "/tmp/takes/$radio" \
        && stillroom detect "/tmp/takes/$radio"/simulated-break-in* || exit 1; \
    done \
    && rm -r /tmp/takes \
    && chmod -R a+rwX /var/cache/stillroom \
    && useradd --uid 1000 --groups dialout --home-dir /data stillroom \
    && install -d -m 700 -o stillroom -g stillroom /data

# Only the Supervisor sets BUILD_ARCH. It gives an app a /data that belongs to root.
ARG BUILD_ARCH=
ARG APP_USER=${BUILD_ARCH:+root}
USER ${APP_USER:-stillroom}
WORKDIR /data
VOLUME /data
EXPOSE 8750 5005/udp
HEALTHCHECK --start-period=120s --timeout=20s CMD ["python", "-m", "stillroom.service.install.healthcheck"]
ENTRYPOINT ["stillroom"]
CMD ["serve", "/data/stillroom.toml", "--create"]
