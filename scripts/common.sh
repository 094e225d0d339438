# shellcheck shell=bash
# What the scripts share: finding what is missing, installing it, and building the UI.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit 1
PATH="$PATH:${CARGO_HOME:-$HOME/.cargo}/bin"

BUILD_PACKAGES=(build-essential pkg-config)
WINDOW_PACKAGES=(libwebkit2gtk-4.1-dev fonts-noto-cjk)

say() { printf '\n==> %s\n' "$*" >&2; }
fail() { printf 'error: %s\n' "$*" >&2; exit 1; }
has() { command -v "$1" >/dev/null 2>&1; }

platform() {
    case "$(uname -s)" in
        Darwin) echo macos ;;
        MINGW* | MSYS* | CYGWIN*) echo windows ;;
        *) if has apt-get; then echo debian; else echo linux; fi ;;
    esac
}

check_toolchain() {
    has cargo || fail "Rust is missing. Install it from https://rustup.rs and run this again."
    has npm || fail "Node.js is missing. Install 20.19 or later from https://nodejs.org."
    node -e 'const [a, b] = process.versions.node.split(".").map(Number);
        process.exit((a === 20 && b >= 19) || (a === 22 && b >= 12) || a > 22 ? 0 : 1)' ||
        fail "Node.js $(node --version) cannot build the UI. Install 20.19, or 22.12 or later."
    case "$(platform)" in
        macos)
            xcode-select -p >/dev/null 2>&1 ||
                fail "Apple's command line tools are missing. Run: xcode-select --install"
            ;;
        windows)
            say "Windows needs Microsoft's C++ Build Tools (\"Desktop development with C++\")" \
                "and the WebView2 runtime. Install them if the build fails."
            ;;
    esac
}

# Installs those of the named Debian packages that are absent. Elsewhere it can only name them.
install_packages() {
    if [ "$(platform)" = linux ]; then
        say "If the build fails, install your system's equivalents of these Debian packages: $*"
    fi
    [ "$(platform)" = debian ] || return 0

    local package missing=() as_root=()
    for package in "$@"; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
            missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0

    say "Installing missing packages with apt: ${missing[*]}"
    if [ "$(id -u)" != 0 ]; then
        has sudo || fail "sudo is missing. As root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    # One unreachable source should not stop an install that the others can serve.
    "${as_root[@]}" apt-get update -q || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qy --no-install-recommends "${missing[@]}"
}

# Windows has `python` and `Scripts`, where other systems have `python3` and `bin`.
make_venv() {
    local python=python3
    [ "$(platform)" != windows ] || python=python
    has "$python" || fail "Python is missing. Install it from https://www.python.org."
    "$python" -m venv "$1"
}
venv_programs() { if [ "$(platform)" = windows ]; then echo "$1/Scripts"; else echo "$1/bin"; fi; }

install_ui_packages() {
    local installed=ui/node_modules/.installed-lock.json
    cmp -s ui/package-lock.json "$installed" && return 0
    say "Installing the UI's packages with npm"
    (cd ui && npm ci --include=dev --no-audit --no-fund)
    cp ui/package-lock.json "$installed"
}

# Always builds, so that a stale page is never served. An unchanged result is left in place,
# because touching it would make cargo compile the studio again.
build_ui() {
    install_ui_packages
    say "Building the UI"
    local fresh=node_modules/.fresh-dist
    (cd ui && npm run --silent build -- --outDir "$fresh" --emptyOutDir --logLevel warn)
    if ! diff -rq "ui/$fresh" ui/dist >/dev/null 2>&1; then
        rm -rf ui/dist
        mv "ui/$fresh" ui/dist
    fi
}
