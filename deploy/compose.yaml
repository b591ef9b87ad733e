# gasket in front of vLLM, on one machine with NVIDIA GPUs:
#   MODEL=openai/gpt-oss-20b docker compose -f deploy/compose.yaml up
name: gasket

services:
  vllm:
    image: vllm/vllm-openai:${VLLM_VERSION:-v0.32.0}
    # No reasoning or tool parser: gasket does that work.
    command:
      - ${MODEL:-openai/gpt-oss-20b}
      - --enable-prompt-tokens-details
      - --enable-scale-out
    environment:
      - HF_TOKEN
    volumes:
      - ${HF_HOME:-~/.cache/huggingface}:/root/.cache/huggingface
    ipc: host
    restart: unless-stopped
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]

  # It starts at once, and /health is 503 until vLLM has loaded.
  gasket:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      - GASKET_MODEL=${MODEL:-openai/gpt-oss-20b}
      - GASKET_ENGINE=http://vllm:8000
      - GASKET_API_KEY
      - HF_TOKEN
    ports:
      # Set GASKET_API_KEY before you set BIND=0.0.0.0.
      - ${BIND:-127.0.0.1}:8400:8400
    volumes:
      - cache:/cache
    read_only: true
    restart: unless-stopped
    # Longer than --drain-timeout.
    stop_grace_period: 35s

volumes:
  cache:
