# shellcheck shell=bash
# Debian's Redis, in the manner of images.sh.
# shellcheck disable=SC2154 # scripts/stand-ins sets $root.

make_redis() {
  add_packages '^/usr/bin/redis-' redis-server redis-tools
  install -d -m 1777 "$root/data"
  import_root "$@" --change 'WORKDIR /data' --change 'VOLUME /data' --change 'CMD ["redis-server"]'
}
