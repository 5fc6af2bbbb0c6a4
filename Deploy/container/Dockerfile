# The image of `make image`, for those who build with an engine or start from a base image of their own.
# This file has not been built here, where no engine runs.
#
#   make package DEBIAN=13
#   docker build --file Deploy/container/Dockerfile --tag sallyport .build/debian-13
FROM debian:13-slim

RUN --mount=type=bind,source=.,target=/packages \
    groupadd --gid 65532 sallyport \
    && useradd --uid 65532 --gid 65532 --home-dir /var/lib/sallyport --shell /usr/sbin/nologin sallyport \
    && install -d -o sallyport -g sallyport /etc/sallyport /var/lib/sallyport \
    && apt-get update \
    && apt-get install --yes --no-install-recommends /packages/sallyport_*.deb \
    && rm -rf /var/lib/apt/lists/* /var/log/sallyport

USER 65532:65532
WORKDIR /etc/sallyport
ENV SQLITE_TMPDIR=/var/lib/sallyport
EXPOSE 8443
ENTRYPOINT ["/usr/bin/sallyport"]
CMD ["serve", "--config", "/etc/sallyport/sallyport.yaml"]
