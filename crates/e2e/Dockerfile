# The product's image plus the program that only the cluster tests need.
# The build context is a folder that holds that program.
ARG PRODUCT=localhost/firesteel:dev

FROM ${PRODUCT}
COPY firesteel-e2e /usr/local/bin/
