# Starting and stopping the model server of scripts/quickstart, which sources this.
# The choice is $model (ollama/… or llamacpp/…), $port and $program; it is kept in $local_dir/choice.
# shellcheck shell=sh

: "${local_dir:?}"

# Room for the prompt, a few tool results and a conversation. SmolLM2-1.7B takes 0.2 MB for each token.
window() {
    case $model in
    */smollm2:1.7b) echo 4096 ;;
    *) echo 8192 ;;
    esac
}

remember_choice() {
    printf '%s\n' "$model" "$port" "$program" >"$local_dir/choice"
}

recall_choice() {
    model='' port='' program=''
    if [ -s "$local_dir/choice" ]; then
        { read -r model && read -r port && read -r program; } <"$local_dir/choice"
    fi
}

# Read from the kernel's table, so that nobody else's server is contacted.
port_is_taken() {
    grep -qs ":$(printf %04X "$port") 0*:0000 0A" /proc/net/tcp /proc/net/tcp6
}

choose_port() {
    port=18791
    while port_is_taken; do port=$((port + 1)); done
}

# Sets $pid. After a reboot the number may be another program's, so ours is known by the log it writes.
server_is_up() {
    pid=$(cat "$local_dir/pid" 2>/dev/null) || return 1
    if [ -d /proc/self ]; then
        [ "$(readlink "/proc/$pid/fd/2")" = "$(readlink -f "$local_dir/server.log")" ]
    else
        ps -p "$pid" -o comm= | grep -q llama
    fi
}

# HOME is moved because Ollama keeps a key there.
ollama_variables() {
    export HOME="$local_dir" OLLAMA_MODELS="$local_dir/models" OLLAMA_HOST="127.0.0.1:$port"
    OLLAMA_CONTEXT_LENGTH=$(window)
    export OLLAMA_CONTEXT_LENGTH OLLAMA_NUM_PARALLEL=1 OLLAMA_NO_CLOUD=1
}

our_ollama() (
    ollama_variables
    "$program" "$@" >&2
)

# In a session of its own, the server survives Ctrl-C and the closing of the terminal.
become_server() {
    detach='nohup'
    if have setsid; then detach=setsid; fi
    case $model in
    ollama/*) ollama_variables && exec "$detach" "$program" serve ;;
    *) exec "$detach" "$program" --model "$local_dir/${model#*/}.gguf" --alias "${model#*/}" --jinja \
        --host 127.0.0.1 --port "$port" --ctx-size "$(window)" --parallel 1 ;;
    esac
}

start_server() {
    if server_is_up; then return; fi
    afresh="To set up afresh, move ${local_dir%/*}/config.json aside and run this again."
    [ -x "$program" ] || die 1 "the model server $program is gone." "$afresh"
    if port_is_taken; then
        die 1 "another program listens on the model's port, $port. Stop that program." "$afresh"
    fi
    say "Starting $program on 127.0.0.1:$port."
    become_server </dev/null >"$local_dir/server.log" 2>&1 &
    pid=$!
    echo "$pid" >"$local_dir/pid"

    # Loading gigabytes from an SD card takes minutes.
    deadline=$(($(date +%s) + 600))
    until curl -fs --noproxy '*' --max-time 5 -o /dev/null "http://127.0.0.1:$port/v1/models"; do
        if ! kill -0 "$pid" 2>/dev/null || [ "$(date +%s)" -gt "$deadline" ]; then
            tail -n 5 "$local_dir/server.log" >&2
            die 1 "the model server did not start. Its log is $local_dir/server.log."
        fi
        sleep 1
    done
}

stop_server() {
    server_is_up || return 0
    kill "$pid"
    for _ in 1 2 3 4 5 6 7 8 9 10; do
        sleep 1
        server_is_up || break
    done
    if server_is_up; then kill -KILL "$pid"; fi
    rm -f "$local_dir/pid"
}

# Said on every way out, since the server outlives the script.
say_what_runs() {
    server_is_up || return 0
    say "" "Left running: the model server on 127.0.0.1:$port (process $pid, files in $local_dir)." \
        "  Stop it:                               $0 --stop" \
        "  Start it again, as after a reboot:     $0"
}
