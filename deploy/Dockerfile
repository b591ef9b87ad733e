# From the repository's root:
#   docker buildx build -f deploy/Dockerfile --platform linux/amd64,linux/arm64 -t gasket .

# Go cross-compiles, so neither architecture needs emulation.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY internal internal
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS="$TARGETOS" GOARCH="$TARGETARCH" \
      go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/gasket ./cmd/gasket \
    && mkdir /out/cache

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/gasket /gasket
COPY --from=build --chown=65532:65532 /out/cache /cache
USER 65532:65532
ENV GASKET_LISTEN=0.0.0.0:8400 HF_HOME=/cache
EXPOSE 8400
ENTRYPOINT ["/gasket"]
CMD ["serve"]
