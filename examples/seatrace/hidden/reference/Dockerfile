FROM rust:1-slim-bookworm AS build
WORKDIR /src
COPY Cargo.toml Cargo.lock ./
COPY sql sql
COPY src src
RUN cargo build --release --locked

FROM debian:bookworm-slim
COPY --from=build /src/target/release/seatrace /usr/local/bin/seatrace
USER nobody
EXPOSE 8080
CMD ["seatrace"]
