FROM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /out/bin/ ./cmd/ledgerd ./cmd/ledgerctl && mkdir -m 700 /out/data

FROM scratch
COPY --from=build /out/bin/ /bin/
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
VOLUME /data
ENV PATH=/bin LEDGERD_DATA=/data LEDGERD_LISTEN=:7420 LEDGERD_RAFT=:7421
EXPOSE 7420 7421
ENTRYPOINT ["ledgerd"]
# Never "init": on a volume that was lost, a new ledger would accept every replay.
CMD ["serve"]
