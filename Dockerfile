# The release workflow replaces this stage with the released binaries: --build-context build=FOLDER,
# where FOLDER holds amd64/kubectl-lease and arm64/kubectl-lease.
FROM rust:1.95-alpine AS build
RUN apk add --no-cache musl-dev
WORKDIR /source
COPY . .
ARG TARGETARCH
RUN cargo install --locked --profile dist --path . --root /installed && mv /installed/bin "/$TARGETARCH"

# The binary is static, and a Pod gets the cluster's certificate authority with its service account.
FROM scratch
ARG TARGETARCH
COPY --from=build --chmod=755 /$TARGETARCH/kubectl-lease /usr/local/bin/kubectl-lease
COPY LICENSE /LICENSE
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/kubectl-lease"]
