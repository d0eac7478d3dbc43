# From the project's root:
#   docker build -f k8s/Dockerfile -t localhost/sidelock:local .
#   docker build -f k8s/Dockerfile -t localhost/sidelock-stock:local --target stock .
#   docker build -f k8s/Dockerfile -t localhost/sidelock-dev:local --target dev .

# Debian 12 or 13. The images take their libraries and CA certificates from it, and nothing else.
ARG BASE=debian:13-slim

FROM ${BASE} AS build
WORKDIR /src
COPY scripts/packages/build.txt ./
RUN apt-get update && \
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates \
        $(awk '/^[a-z]/ && $1 != "redis-server" { print $1 }' build.txt)
COPY . ./
ARG WERROR=OFF
RUN cmake -B /build -G Ninja -DCMAKE_BUILD_TYPE=Release -DBUILD_TESTING=OFF \
        -DSIDELOCK_WERROR=${WERROR} && \
    cmake --build /build && \
    cmake --install /build --strip && \
    k8s/make-root /roots/sidecar /usr/local/bin/sidelockd /usr/local/bin/sidelock && \
    k8s/make-root /roots/stock /build/bin/stock /bin/sh /bin/sleep /bin/echo

# Debian's redis-server is a link to this program, in a package that would also start a service.
FROM build AS build-dev
RUN DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends redis-tools && \
    ln -s /usr/bin/redis-check-rdb /build/redis-server && \
    k8s/make-root /roots/dev /usr/local/bin/sidelockd /usr/local/bin/sidelock /build/redis-server

# A sidecar with a Redis of its own, on a TCP port with no authentication. See docs/laptops.md.
FROM scratch AS dev
COPY --from=build-dev /roots/dev /
ENV PATH=/usr/bin TMPDIR=/run/sidelock SIDELOCK_DEV=true SIDELOCK_LISTEN=0.0.0.0:7479
USER 65532:65532
EXPOSE 7479
ENTRYPOINT ["sidelockd"]

# The application of k8s/examples/stock.
FROM scratch AS stock
COPY --from=build /roots/stock /
ENV PATH=/usr/bin
USER 65532:65532
ENTRYPOINT ["stock"]

FROM scratch AS sidecar
COPY --from=build /roots/sidecar /
ENV PATH=/usr/bin
USER 65532:65532
ENTRYPOINT ["sidelockd"]
