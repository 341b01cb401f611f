# The image that the Action runs. It needs BuildKit.
#
# scripts/gate-image builds it with no registry and no compiler, by replacing these parts.
ARG COMPILED=compiled
ARG SYSTEM=system
ARG DOCKER=docker:28.5.2-cli
# The versions that the tests run, which scripts/setup names too.
ARG COMPOSE=docker/compose-bin:v2.40.1
ARG BUILDX=docker/buildx-bin:0.29.1

# What .dockerignore lets through, as a stage so that a test can look at it.
FROM scratch AS source
COPY . /

# Of the same Debian as `system`: the executable is linked to its C library.
FROM rust:1.95-slim-bookworm AS compiled
COPY --from=source / /source
WORKDIR /source
# A release names its own repository and tag here, for the workflows that it writes.
ARG BLINDGATE_ACTION
RUN cargo build --release --locked --package blindgate \
    && install --strip target/release/blindgate /blindgate \
    && rm -r target

FROM debian:bookworm-slim AS system
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git openssh-client \
    && rm -r /var/lib/apt/lists/*

FROM ${DOCKER} AS docker-cli
FROM ${COMPOSE} AS compose
FROM ${BUILDX} AS buildx
FROM ${COMPILED} AS executable

FROM ${SYSTEM}
COPY --from=docker-cli /usr/local/bin/docker /usr/local/bin/docker
COPY --from=compose /docker-compose /usr/local/libexec/docker/cli-plugins/docker-compose
COPY --from=buildx /buildx /usr/local/libexec/docker/cli-plugins/docker-buildx
COPY scripts/gate-init /usr/local/bin/gate-init
COPY --from=executable /blindgate /usr/local/bin/blindgate
ENTRYPOINT ["gate-init"]
CMD ["blindgate", "--help"]
