#!/bin/sh
# Installs the programs that the tests or the benchmarks need, or says how to.
set -eu

missing=""
program() { PATH="$PATH:/usr/sbin" command -v "$1" >/dev/null || missing="$missing $2"; }
file() { [ -e "$1" ] || missing="$missing $2"; }
has_redis() {
    command -v redis-server >/dev/null || command -v valkey-server >/dev/null ||
        [ -x .tools/valkey/bin/valkey-server ]
}

as_root=""
[ "$(id -u)" = 0 ] || as_root="sudo -n"
can_apt() { command -v apt-get >/dev/null && $as_root true 2>/dev/null; }

if ! has_redis && ! can_apt && command -v micromamba >/dev/null; then
    micromamba create --yes --quiet --prefix "$PWD/.tools/valkey" -c conda-forge valkey-server
fi
has_redis || missing="redis-server"
program wget wget
program nginx nginx-light
program chromium-headless-shell chromium-headless-shell
file /usr/share/doc/python3.11/html/index.html python3.11-doc
if [ "$1" = test ]; then
    program chromium chromium
    program firefox-esr firefox-esr
    program zstd zstd
    program strace strace
    program git git
    file /usr/share/fonts/truetype/dejavu fonts-dejavu-core
else
    file /usr/lib/nginx/modules/ngx_http_echo_module.so libnginx-mod-http-echo
    for package in postgresql-doc-15 sqlite3-doc gimp-help-de python-django-doc apache2-doc \
        debian-handbook git-doc cppreference-doc-en-html sphinx-doc; do
        dpkg -s "$package" >/dev/null 2>&1 || missing="$missing $package"
    done
fi
[ -n "$missing" ] || exit 0

if ! can_apt; then
    echo "These are missing:" $missing >&2
    echo "On Debian 12: sudo apt-get install" $missing >&2
    echo "Elsewhere, Redis is 'brew install redis' or 'conda install -c conda-forge valkey-server'." >&2
    echo "What needs them will fail." >&2
    exit 0
fi
$as_root apt-get update -qq
# Container images tell dpkg to leave documentation out, and here it is the test data.
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --reinstall \
    -o 'Dpkg::Options::=--path-include=/usr/share/doc/*' $missing >/dev/null
