# shellcheck shell=bash
# Debian's Redis, in the manner of images.sh.
# shellcheck disable=SC2154 # scripts/stand-ins sets $root.

make_redis() {
  add_packages '^/usr/bin/redis-' redis-server redis-tools
  # The official image is built to take connections from other containers.
  printf '%s\n' '#!/bin/sh' 'exec /usr/bin/redis-server "$@" --protected-mode no' >"$root/usr/local/bin/redis-server"
  chmod +x "$root/usr/local/bin/redis-server"
  install -d -m 1777 "$root/data"
  import_root "$@" --change 'WORKDIR /data' --change 'VOLUME /data' --change 'CMD ["redis-server"]'
}
