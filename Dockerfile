# The image holds the Rust samples, and any other .wasm files that are in plugins/. Policies are
# mounted beside them.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN make host rust-plugins && mkdir /empty

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /source/target/release/toolcell /usr/local/bin/
COPY --from=build /source/plugins/*.wasm /srv/toolcell/plugins/
COPY --from=build --chown=65532:65532 /empty /var/cache/toolcell
COPY --from=build --chown=65532:65532 /empty /var/lib/toolcell
ENV TOOLCELL_PLUGINS=/srv/toolcell/plugins TOOLCELL_CACHE=/var/cache/toolcell XDG_STATE_HOME=/var/lib
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/toolcell"]
CMD ["serve", "--stateless", "--http", "0.0.0.0:8080", "--keep-log"]
