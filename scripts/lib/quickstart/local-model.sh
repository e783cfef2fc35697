# Choosing and downloading the local model of scripts/quickstart, which sources this.
# The variables that seem unused are read by local-server.sh.
# shellcheck shell=sh disable=SC2034

: "${root:?}" "${local_dir:?}"

HUB=https://huggingface.co
SMOL=smollm2:135m

memory_mib() {
    if [ ! -r /proc/meminfo ]; then
        echo $(($(sysctl -n hw.memsize 2>/dev/null || echo 0) / 1048576))
        return
    fi
    # A container's limit may be lower than the machine's memory.
    { grep MemTotal /proc/meminfo; cat /sys/fs/cgroup/memory.max 2>/dev/null; } | awk '
        /^MemTotal/ { mib = $2 / 1024 }
        /^[0-9]+$/ && $1 / 1048576 < mib { mib = $1 / 1048576 }
        END { printf "%d\n", mib }'
}

# Each size needs its weights, about 1 GB for the window, and room for the system.
size_for_memory() {
    if [ "$1" -ge 5500 ]; then echo 4b
    elif [ "$1" -ge 3300 ]; then echo 1.7b
    elif [ "$1" -ge 1800 ]; then echo 0.6b
    else echo 135m
    fi
}

# Qwen3 is trained to call tools at every size, and is under Apache 2.0. Of the 4B models this takes
# the instruct one: plain qwen3:4b always thinks first, which is slow on a CPU.
describe() {
    case $1 in
    4b) name=qwen3:4b-instruct download_size='2.5 GB' gguf=Qwen3-4B-Instruct-2507 ;;
    1.7b) name=qwen3:1.7b download_size='1.4 GB' gguf=Qwen3-1.7B ;;
    0.6b) name=qwen3:0.6b download_size='0.5 GB' gguf=Qwen3-0.6B ;;
    135m) name=$SMOL download_size='0.3 GB' gguf=SmolLM2-135M-Instruct ;;
    *) die 2 "PEACRAB_LOCAL_SIZE is $1. Use 4b, 1.7b, 0.6b or 135m." ;;
    esac
}

warn_too_small() {
    say "" "Warning: SmolLM2-135M-Instruct is too small to use tools, and its answers are often wrong." \
        "It only shows that peacrab works. For real use, set another model (docs/models.md)." \
        "If a better one failed to download, move ${local_dir%/*}/config.json aside and run this again."
}

# A broken download goes on where it stopped; a stalled one ends.
download() {
    [ -s "$2" ] && return
    progress=--silent
    if [ -t 2 ]; then progress=--progress-bar; fi
    curl --fail --location --show-error "$progress" --continue-at - --connect-timeout 20 \
        --speed-limit 1000 --speed-time 120 --output "$2.part" "$HUB/$1" && mv "$2.part" "$2"
}

fetch_for_llamacpp() {
    model=llamacpp/$name
    say "Downloading $name ($download_size) from Hugging Face."
    download "unsloth/$gguf-GGUF/resolve/main/$gguf-Q4_K_M.gguf" "$local_dir/$name.gguf"
}

fetch_for_ollama() {
    model=ollama/$name
    start_server
    if our_ollama show "$name" 2>/dev/null; then return; fi
    if [ "$name" = "$SMOL" ]; then
        import_smol
    else
        say "Downloading $name ($download_size) from Ollama's library."
        our_ollama pull "$name"
    fi
}

# From its makers' own files, so that the fallback does not need the library that has just failed.
import_smol() {
    say "Downloading $gguf ($download_size) from Hugging Face."
    files=$local_dir/smollm2
    mkdir -p "$files"
    for file in config.json tokenizer.json tokenizer_config.json model.safetensors; do
        download "HuggingFaceTB/$gguf/resolve/main/$file" "$files/$file" || return
    done
    cp "$root/scripts/lib/quickstart/smollm2.Modelfile" "$files/Modelfile"
    if ! output=$(our_ollama create "$SMOL" --file "$files/Modelfile" 2>&1); then
        printf '%s\n' "$output" | tail -n 1 >&2
        return 1
    fi
    rm -r "$files"
}

# $1 is the function that fetches a model for this server.
fetch_or_fall_back() {
    describe "$size"
    if "$1"; then return; fi
    [ "$size" != 135m ] || return 1
    say "$name could not be downloaded. Falling back to SmolLM2-135M-Instruct."
    describe 135m
    "$1"
}

# Sets $program. Only package managers that need no root are run.
install_ollama() {
    program=$local_dir/ollama/bin/ollama
    [ -x "$program" ] && return
    for manager in micromamba mamba conda; do
        have "$manager" || continue
        say "Installing Ollama from conda-forge with $manager (about 80 MB)."
        "$manager" create --quiet --yes --prefix "$local_dir/ollama" --override-channels \
            --channel conda-forge 'ollama=*=cpu*' >&2 && return
    done
    have brew && say "Installing Ollama with Homebrew." && brew install ollama >&2 &&
        program=$(command -v ollama)
}

how_to_install_ollama() {
    if have pacman; then echo 'sudo pacman -S ollama'
    elif have apk; then echo 'sudo apk add ollama'
    else echo 'curl -fsSL https://ollama.com/install.sh | sh'
    fi
}

fetch_with_any_server() {
    hosted="Or use a hosted model: PEACRAB_MODEL=PROVIDER/MODEL, with its key variable (docs/models.md)."
    if ! have ollama && program=$(command -v llama-server); then
        if fetch_or_fall_back fetch_for_llamacpp; then return; fi
        say "No model for llama.cpp could be downloaded. Trying Ollama."
    fi
    program=$(command -v ollama) || install_ollama ||
        die 1 "Ollama is missing and could not be installed. Install it, then run this again:" \
            "  $(how_to_install_ollama)" "$hosted"
    if ! fetch_or_fall_back fetch_for_ollama; then
        stop_server
        die 1 "no model could be downloaded. Check the network and the free disk space, then run this again." \
            "$hosted"
    fi
}

set_up_local_model() {
    memory=$(memory_mib)
    size=${PEACRAB_LOCAL_SIZE:-$(size_for_memory "$memory")}
    describe "$size"
    have curl || die 1 "curl is missing. Install it with your package manager, then run this again."
    say "No model is set, so a local one is set up in $local_dir." \
        "This machine has $memory MiB of memory. The model will be $name, a download of $download_size." \
        "To use a model of your own, press Ctrl-C and set PEACRAB_MODEL."
    mkdir -p "$local_dir"
    stop_server
    choose_port
    fetch_with_any_server
    remember_choice
    start_server
}
