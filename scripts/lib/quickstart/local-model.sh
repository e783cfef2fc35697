# Choosing and downloading the local model of scripts/quickstart, which sources this.
# The variables that seem unused are read by local-server.sh.
# shellcheck shell=sh disable=SC2034

: "${root:?}" "${local_dir:?}"

HUB=https://huggingface.co
HOSTED="Or use a hosted model: PEACRAB_MODEL=PROVIDER/MODEL, with its key variable (docs/models.md)."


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

# From the best to the least, each with the MiB that its weights, its window and the system need.
# Those without a figure were never measured, and are taken only when asked for. SmolLM2 comes from
# its makers' own files, so it does not need a library that has just failed.
SIZES='4b: granite-2b:3300 1.7b: smol-1.7b:2800 0.6b: 360m:1200 135m:0'

# The sizes to try on a machine with $1 MiB: the one that was asked for, then all lesser ones that fit.
sizes_to_try() {
    awaited=${PEACRAB_LOCAL_SIZE:-}
    for entry in $SIZES; do
        size=${entry%:*} needed=${entry#*:}
        if [ "$size" = "$awaited" ]; then
            awaited=''
            echo "$size"
        elif [ -z "$awaited" ] && [ -n "$needed" ] && [ "$1" -ge "$needed" ]; then
            echo "$size"
        fi
    done
}

describe() {
    publisher=unsloth
    case $1 in
    granite-2b) name=granite3.3:2b download_size='1.5 GB' gguf=granite-3.3-2b-instruct publisher=ibm-granite ;;
    4b) name=qwen3:4b-instruct download_size='2.5 GB' gguf=Qwen3-4B-Instruct-2507 ;;
    1.7b) name=qwen3:1.7b download_size='1.4 GB' gguf=Qwen3-1.7B ;;
    smol-1.7b) name=smollm2:1.7b download_size='up to 3.4 GB' gguf=SmolLM2-1.7B-Instruct ;;
    0.6b) name=qwen3:0.6b download_size='0.5 GB' gguf=Qwen3-0.6B ;;
    360m) name=smollm2:360m download_size='up to 0.7 GB' gguf=SmolLM2-360M-Instruct ;;
    135m) name=smollm2:135m download_size='up to 0.3 GB' gguf=SmolLM2-135M-Instruct ;;
    *) die 2 "PEACRAB_LOCAL_SIZE is $1. Use 4b, granite-2b, 1.7b, smol-1.7b, 0.6b, 360m or 135m." ;;
    esac
}

warn_too_small() {
    say "" "Warning: $1 is too small to use tools well, and its answers are often wrong." \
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
    download "$publisher/$gguf-GGUF/resolve/main/$gguf-Q4_K_M.gguf" "$local_dir/$name.gguf"
}

fetch_for_ollama() {
    model=ollama/$name
    start_server
    if our_ollama show "$name" 2>/dev/null; then return; fi
    if [ "${name%:*}" = smollm2 ]; then
        import_smol
    else
        say "Downloading $name ($download_size) from Ollama's library."
        our_ollama pull "$name"
    fi
}

import_smol() {
    say "Downloading $gguf ($download_size) from Hugging Face."
    files=$local_dir/$gguf
    mkdir -p "$files"
    for file in config.json tokenizer.json tokenizer_config.json model.safetensors; do
        download "HuggingFaceTB/$gguf/resolve/main/$file" "$files/$file" || return
    done
    cp "$root/scripts/lib/quickstart/smollm2.Modelfile" "$files/Modelfile"
    precision=q8_0
    case $name in
    *:1.7b) precision=q4_K_M ;;
    # One thread is enough for it, and on a busy box more threads are many times slower.
    *:135m) echo 'PARAMETER num_thread 1' >>"$files/Modelfile" ;;
    esac
    say "Converting it. That can take some minutes."
    if ! output=$(our_ollama create "$name" --quantize "$precision" --file "$files/Modelfile" 2>&1); then
        printf '%s\n' "$output" | tail -n 1 >&2
        return 1
    fi
    rm -r "$files"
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

# Fetches the model that was last described, for llama.cpp if only that is installed, else for Ollama.
fetch_with_any_server() {
    if ! have ollama && program=$(command -v llama-server); then
        stop_server
        if fetch_for_llamacpp; then return; fi
        say "It could not be downloaded for llama.cpp. Trying Ollama."
    fi
    if program=$(command -v ollama) || install_ollama; then
        fetch_for_ollama
    elif have llama-server; then
        return 1
    else
        die 1 "Ollama is missing and could not be installed. Install it, then run this again:" \
            "  $(how_to_install_ollama)" "$HOSTED"
    fi
}

fetch_the_best() {
    for size in $1; do
        describe "$size"
        if fetch_with_any_server; then return; fi
        say "$name could not be had."
    done
    stop_server
    die 1 "no model could be downloaded. Check the network and the free disk space, then run this again." \
        "$HOSTED"
}

set_up_local_model() {
    memory=$(memory_mib)
    sizes=$(sizes_to_try "$memory")
    describe "${PEACRAB_LOCAL_SIZE:-$(echo "$sizes" | head -n 1)}"
    have curl || die 1 "curl is missing. Install it with your package manager, then run this again."
    say "No model is set, so a local one is set up in $local_dir." \
        "This machine has $memory MiB of memory. The model will be $name, a download of $download_size." \
        "To use a model of your own, press Ctrl-C and set PEACRAB_MODEL."
    mkdir -p "$local_dir"
    stop_server
    choose_port
    fetch_the_best "$sizes"
    remember_choice
    # It may have been started for a model with another window.
    stop_server
    start_server
}
