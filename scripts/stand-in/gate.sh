# shellcheck shell=bash
# What the Dockerfile gets from registries and from apt, as two images. They are made from this
# machine's files even where a registry answers, since a binary built here needs this C library.
# shellcheck disable=SC2154 # scripts/stand-ins sets $root and $repository.

# The stage `system`.
make_blindgate-system() {
  add_packages '^/usr/(bin/git|lib/git-core/|share/git-core/templates)' git
  add_packages '^/usr/bin/ssh(-keygen|-keyscan)?$' openssh-client
  # For the programs that are copied in later.
  add_packages '/lib(gcc_s|dl|m|pthread|resolv|rt)\.so\.[0-9]+$' libc6 libgcc-s1
  need_packages ca-certificates
  install -D -m 644 /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/ca-certificates.crt"
  import_root "$@"
}

# Docker's three programs, each at the path that its real image has.
make_blindgate-tools() {
  local image=$1
  shift
  install -D "$(command -v docker)" "$root/usr/local/bin/docker"
  install "$repository/.tools/bin/docker-compose" "$root/docker-compose"
  install "$repository/.tools/bin/docker-buildx" "$root/buildx"
  tar -C "$root" --create --owner 0 --group 0 . | docker import "$@" - "$image" >/dev/null
}

describe_tools() {
  stat --dereference --format '%s %Y' "$(command -v docker)" "$repository"/.tools/bin/docker-{buildx,compose}
}
