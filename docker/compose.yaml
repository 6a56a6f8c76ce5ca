# One vLLM server that stays up between runs, for `repro reproduce --server unix:$SOCKETS/vllm.sock`.
# The kit doesn't need this file: it starts its own containers. docs/run-on-gpus.md has the commands.
name: difficulty-repro
services:
  vllm:
    build:
      context: ..
      dockerfile: Dockerfile.gpu
      target: serve
    command:
      - ${MODEL:?set MODEL to a Hugging Face repository that is in the cache}
      - --uds=/sockets/vllm.sock
      - --tensor-parallel-size=${GPUS:-1}
      - --max-model-len=auto
      - --generation-config=vllm
      - --served-model-name=${MODEL}
      - --enable-prompt-tokens-details
      - --scheduling-policy=priority
      - >-
        --speculative-config={"method": "suffix", "num_speculative_tokens": 8, "suffix_decoding_corpus_tokens": 524288,
        "num_speculative_tokens_per_batch_size": [[1, 17, 8], [18, 32, 4], [33, 53, 2], [54, 80, 1], [81, 160, 0]]}
    user: ${OWNER:?set OWNER to your uid:gid}
    environment:
      HOME: /tmp
      USER: repro
      HF_HUB_CACHE: /weights
      VLLM_HOST_IP: 127.0.0.1
      GLOO_SOCKET_IFNAME: lo
      NCCL_SOCKET_IFNAME: lo
    volumes:
      # Only the hub's folder: the one above it holds your token.
      - ${HF_HUB_CACHE:-~/.cache/huggingface/hub}:/weights:ro
      - ${SOCKETS:?set SOCKETS to an empty folder of yours}:/sockets
    network_mode: none
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    shm_size: 16gb
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]
