# shellcheck shell=bash
# One recipe for each image. Each takes the tag and options for `docker import`, and finds the base
# system in $root.
# shellcheck disable=SC2154 # scripts/stand-ins sets the variables that this file does not.

make_debian() {
  # Rust programs link to it, and the real image has it.
  add_packages '/libgcc_s' libgcc-s1
  import_root "$@"
}

make_python() {
  add_packages '^/usr/(bin|lib)/python3\.11' python3.11-minimal libpython3.11-minimal libpython3.11-stdlib
  # A thread that ends loads it by name, which ldd cannot see.
  add_packages '/libgcc_s' libgcc-s1
  # Wheels link to these.
  add_packages '/lib(rt|dl|pthread|util|resolv)\.so' libc6
  rm -f "$root/usr/lib/python3.11/"{sitecustomize.py,EXTERNALLY-MANAGED}
  /usr/bin/python3.11 -m compileall -q -s "$root" -p / "$root/usr/lib/python3.11"
  ln -s /usr/bin/python3.11 "$root/usr/local/bin/python3"
  ln -s /usr/bin/python3.11 "$root/usr/local/bin/python"
  # A build may have no network, so this one carries pip and the wheels that the examples install.
  local pip=("$repository/.tools/python/bin/pip" --quiet --disable-pip-version-check)
  "${pip[@]}" install --target "$root/usr/lib/python3/dist-packages" pip
  "${pip[@]}" download --dest "$root/wheels" "${requirements[@]/#/--requirement=}"
  import_root "$@" --change 'ENV LANG=C.UTF-8 PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels' \
    --change 'CMD ["python3"]'
}

make_postgres() {
  local bin=/usr/lib/postgresql/15/bin
  add_packages '^/usr/(lib|share)/postgresql/15/(bin|lib/[^/]*\.so$|extension|timezonesets|tsearch_data|[^/]*$)' \
    postgresql-15 postgresql-client-15
  add_packages '^/usr/share/zoneinfo/(Etc/)?(UTC|UCT|GMT)$' tzdata
  # The just-in-time compiler would bring LLVM along, and double the size.
  rm -f "$root"/usr/lib/postgresql/15/lib/llvmjit*
  echo "listen_addresses = '*'" >>"$root/usr/share/postgresql/15/postgresql.conf.sample"
  echo postgres:x:999:999::/var/lib/postgresql:/bin/bash >>"$root/etc/passwd"
  echo postgres:x:999: >>"$root/etc/group"
  mkdir -p "$root/docker-entrypoint-initdb.d"
  install -d -m 1777 "$root/run/postgresql" "$root/var/lib/postgresql/data"
  install "$parts/postgres-entrypoint" "$root/usr/local/bin/docker-entrypoint.sh"
  import_root "$@" \
    --change "ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:$bin" \
    --change 'ENV LANG=C.UTF-8 PG_MAJOR=15 PGDATA=/var/lib/postgresql/data' \
    --change 'VOLUME /var/lib/postgresql/data' --change 'EXPOSE 5432' \
    --change 'ENTRYPOINT ["docker-entrypoint.sh"]' --change 'CMD ["postgres"]'
}

# A build may have no network, so this one carries the reference app's dependencies, compiled. It
# holds nothing of the app itself: a candidate's Dockerfile can read all that is in here.
make_rust() {
  local image=$1 stub=$scratch/stub
  shift
  add_rust_toolchain

  mkdir -p "$stub/src" "$root/usr/local/cargo"
  cp "$reference/Cargo.toml" "$reference/Cargo.lock" "$stub/"
  echo 'fn main() {}' >"$stub/src/main.rs"
  cargo vendor --quiet --locked --manifest-path "$stub/Cargo.toml" "$root/usr/local/cargo/vendor" >/dev/null
  cat >"$root/usr/local/cargo/config.toml" <<'TOML'
build.build-dir = "/usr/local/cargo/build"
source.crates-io.replace-with = "vendored"
source.vendored.directory = "/usr/local/cargo/vendor"
TOML

  # Cargo reuses only what was compiled at the same paths, so compile inside the image.
  local bare=$image-bare-$$ status=0
  import_root "$bare" "$@" --change 'ENV CARGO_HOME=/usr/local/cargo'
  compile_dependencies "$bare" "$stub" "$image" || status=$?
  docker image rm "$bare" >/dev/null
  return "$status"
}

add_rust_toolchain() {
  local sysroot host
  sysroot=$(rustc --print sysroot)
  host=$(rustc --print host-tuple)
  (cd "$sysroot" && cp -a --parents bin/cargo bin/rustc lib/*.so* "lib/rustlib/$host" "$root/usr/local/")
  rm -f "$root/usr/local/lib/rustlib/$host"/lib/librustc-*_rt.*
  # Enough of the C toolchain to link, not to compile.
  add_packages '/bin/(.*-)?gcc-12$|/(collect2|liblto_plugin\.so|lto-wrapper)$' gcc-12
  add_packages '/(crt[^/]*\.o|libgcc[^/]*)$' libgcc-12-dev libgcc-s1
  add_packages '/[^/]*crt[^/]*\.o$|/lib(c|m|mvec)\.so(\.[0-9]+)?$|/lib(c_nonshared|dl|pthread|rt|util)\.a$' libc6-dev libc6
  install "$(realpath /usr/bin/ld)" "$root/usr/bin/ld"
  ln -s gcc-12 "$root/usr/bin/cc"
}

# compile_dependencies FROM PROJECT TO: builds the project in one image, and saves that as another.
compile_dependencies() {
  local container status=0
  container=$(docker create --network none "$1" sh -ec '
    cd /stub
    cargo build --quiet --release --locked
    cargo clean --quiet --release --package seatrace
    rm -r /stub') || return
  docker cp --quiet "$2" "$container:/stub" &&
    docker start --attach "$container" &&
    docker commit --change 'CMD ["bash"]' "$container" "$3" >/dev/null || status=$?
  docker rm --force "$container" >/dev/null
  return "$status"
}
