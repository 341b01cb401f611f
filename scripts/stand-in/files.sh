# shellcheck shell=bash
# Copies parts of this machine into the folder $root, which becomes an image's file system.
# shellcheck disable=SC2154 # scripts/stand-ins sets $root.

need_packages() {
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  [[ ${#missing[@]} -gt 0 ]] || return 0
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
}

# Copies the paths on standard input, each to its own place. A folder is created, not filled.
add_paths() {
  sed 's|^/||' | tar -C / --create --no-recursion --files-from - |
    tar -C "$root" --extract --keep-directory-symlink
}

# add_packages PATTERN PACKAGE...: the packages' files whose paths match.
add_packages() {
  local pattern=$1
  shift
  need_packages "$@"
  dpkg-query --listfiles "$@" | grep -E "^/" | grep -E "$pattern" | sort -u | add_paths
}

# Adds the shared libraries that the programs and libraries copied so far are linked to.
add_libraries() {
  local library
  # ldd fails on scripts and on data, which need nothing.
  { find "$root" -type f \( -perm -u+x -o -name '*.so*' \) -exec ldd {} + 2>/dev/null || true; } |
    grep -oE '[[:space:]]/(usr/)?lib[^ ]*' | sort -u | while read -r library; do
    [[ -e $root$library ]] || install -D --preserve-timestamps "$library" "$root$library"
  done
}

# What every image has: a shell, the usual small tools, and Debian's merged /usr.
add_base() {
  local folder
  mkdir -p "$root"/{etc,root,home,run,var,usr/local/bin}
  install -d -m 1777 "$root/tmp" "$root/var/tmp"
  ln -s /run "$root/var/run"
  for folder in bin sbin lib lib64; do
    mkdir -p "$root/usr/$folder"
    ln -s "usr/$folder" "$root/$folder"
  done
  add_packages '^(/usr)?/bin/.' bash coreutils dash findutils grep hostname sed tar
  add_packages '/bin/(flock|getent|locale|setpriv|setsid)$|/locale/C.utf8' libc-bin util-linux
  ln -sf dash "$root/usr/bin/sh"
  cp -L /etc/os-release /etc/debian_version "$root/etc/"
  printf '%s\n' root:x:0:0:root:/root:/bin/bash nobody:x:65534:65534::/nonexistent:/bin/false >"$root/etc/passwd"
  printf '%s\n' root:x:0: nogroup:x:65534: >"$root/etc/group"
  printf '%s\n' 'passwd: files' 'group: files' 'hosts: files dns' >"$root/etc/nsswitch.conf"
}

# import_root IMAGE OPTION...: turns $root into an image. The options are those of `docker import`.
import_root() {
  local image=$1
  shift
  add_libraries
  tar -C "$root" --create --owner 0 --group 0 --numeric-owner . |
    docker import --change 'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' \
      --change 'CMD ["bash"]' "$@" - "$image" >/dev/null
}
