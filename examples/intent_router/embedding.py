"""Turning texts into vectors with a small sentence model, on the processor. It needs the extra `recall`."""

import hashlib
import json
import os
import sys

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

MODEL = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_BATCH = 32

Vector = NDArray[np.float32]


def embed(texts: list[str]) -> dict[str, Vector]:
    """A vector of unit length for each text. They are computed once, and kept in the user's cache folder."""
    distinct = sorted(set(texts))
    digest = hashlib.sha256(json.dumps([MODEL, distinct]).encode()).hexdigest()
    cached = user_cache_path("learngate-intent-router", ensure_exists=True) / f"{digest[:32]}.npy"
    if not cached.exists():
        print(f"Embedding {len(distinct):,} texts with {MODEL}, to keep in {cached.parent}.", file=sys.stderr)
        # Renamed when whole, so that an interrupted run leaves no half-written cache.
        np.save(partial := cached.with_suffix(f".{os.getpid()}.npy"), _run_model(distinct))
        partial.replace(cached)
    return dict(zip(distinct, np.load(cached), strict=True))


def _run_model(texts: list[str]) -> Vector:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer, Truncation

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx", revision=REVISION), options)
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json", revision=REVISION))
    tokenizer.truncation, tokenizer.padding = Truncation(max_length=256), None
    encode = tokenizer.compile().encode

    tokens = [encode(text).ids for text in texts]
    vectors: dict[int, Vector] = {}
    # Texts of one length go together, so that no batch needs padding.
    for length in set(map(len, tokens)):
        rows = [row for row, ids in enumerate(tokens) if len(ids) == length]
        for batch in (rows[start : start + _BATCH] for start in range(0, len(rows), _BATCH)):
            ids = np.array([tokens[row] for row in batch], np.int64)
            inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            means = model.run(None, inputs)[0].mean(axis=1)
            vectors.update(zip(batch, means / np.linalg.norm(means, axis=1, keepdims=True), strict=True))
            print(f"\r{len(vectors):,} done", end="", file=sys.stderr, flush=True)
    print(file=sys.stderr)
    return np.stack([vectors[row] for row in range(len(texts))])
