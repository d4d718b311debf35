FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
# The caches keep the dependencies between builds. Cargo trusts times, so sources older than the cache are touched.
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/src/target,sharing=locked \
    find crates services migrations -type f -exec touch {} + \
    && cargo install --locked --path services/cli --root /out \
    && strip /out/bin/underlay \
    && mkdir -p /empty/data

# The C library and root certificates, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /out/bin/underlay /usr/local/bin/underlay
COPY --from=build --chown=65532:65532 /empty/data /data
USER 65532:65532
ENV UNDERLAY_LISTEN=0.0.0.0:4200 UNDERLAY_DATA=/data
# Only `serve` writes here.
VOLUME /data
EXPOSE 4200
HEALTHCHECK --interval=5s --timeout=5s --start-period=60s CMD ["/usr/local/bin/underlay", "ready"]
ENTRYPOINT ["/usr/local/bin/underlay"]
CMD ["serve"]
