# The image of the operator, which is the default for drivers and executors, and the default for Python jobs.
#
#   docker build -t firesteel .                                 compiles the programs
#   docker build -t firesteel --build-context binaries=DIR .    takes them, and THIRD-PARTY-NOTICES, from DIR
#   docker build -t firesteel-python --target python .          adds Python and pyspark

# Any base with glibc, libgcc and CA certificates will do.
ARG RUNTIME=gcr.io/distroless/cc-debian12
# This one also needs a shell, and Python 3.11 or later with pip.
ARG PYTHON_RUNTIME=docker.io/library/python:3.11-slim-bookworm

FROM docker.io/library/rust:1.95-bookworm AS builder
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --bin firesteel --bin firesteel-operator --bin firesteel-examples \
    && mkdir /out \
    && cp target/release/firesteel target/release/firesteel-operator target/release/firesteel-examples /out/ \
    && strip /out/* \
    && scripts/notices >/out/THIRD-PARTY-NOTICES

FROM scratch AS binaries
COPY --from=builder /out/ /

FROM ${PYTHON_RUNTIME} AS python-packages
# The jars are nine tenths of pyspark. Their folder stays, since pyspark knows its home by it.
# The standard library is compiled here, since a job cannot write beside it.
RUN pip install --no-cache-dir 'pyspark[connect]==4.3.0' 'pandas<3' \
    && cd "$(python3 -c 'import sysconfig; print(sysconfig.get_path("purelib"))')" \
    && rm -r pyspark/jars/* pyspark/data pyspark/examples \
    && python3 -m compileall -q -x '/(tests?|site-packages)/' "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
    && ln -sf firesteel /usr/local/bin/spark-submit \
    && echo 'firesteel:x:65532:65532::/home/firesteel:/bin/sh' >>/etc/passwd \
    && mkdir -p /home/firesteel \
    && chown 65532:65532 /home/firesteel

FROM python-packages AS python
COPY examples/data /opt/firesteel/examples/data
COPY --from=binaries /firesteel /usr/local/bin/
COPY LICENSE /usr/share/doc/firesteel/
COPY --from=binaries /THIRD-PARTY-NOTICES /usr/share/doc/firesteel/
# An image that is built on this one can `RUN pip install` as this user, which installs under HOME.
ENV HOME=/home/firesteel PATH=/home/firesteel/.local/bin:/usr/local/bin:/usr/bin:/bin
ENV MIMALLOC_PURGE_DELAY=25
WORKDIR /opt/firesteel
USER 65532:65532

# This stage is last, so that it is the default target.
FROM ${RUNTIME}
COPY examples/data /opt/firesteel/examples/data
COPY --from=binaries /firesteel /firesteel-operator /firesteel-examples /usr/local/bin/
COPY LICENSE /usr/share/doc/firesteel/
COPY --from=binaries /THIRD-PARTY-NOTICES /usr/share/doc/firesteel/
ENV PATH=/usr/local/bin:/usr/bin:/bin
# By default the allocator keeps freed memory for a second, which can be a third of a small pod's limit.
ENV MIMALLOC_PURGE_DELAY=25
WORKDIR /opt/firesteel
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
