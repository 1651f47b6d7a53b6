# /// script
# dependencies = ["huggingface-hub", "numpy", "onnxruntime", "tokenizers<1"]
# ///
"""Serves Xenova/all-MiniLM-L6-v2 as OpenAI's `/embeddings`, on loopback at the port given."""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from huggingface_hub import hf_hub_download
from onnxruntime import InferenceSession
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"

session = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
tokenizer.enable_truncation(256)
tokenizer.enable_padding()


def embed(texts: list[str]) -> list[list[float]]:
    """The mean of each text's token vectors."""
    encoded = tokenizer.encode_batch(texts)
    ids, mask = np.array([each.ids for each in encoded]), np.array([each.attention_mask for each in encoded])
    tokens = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids * 0})[0]
    return ((tokens * mask[..., None]).sum(axis=1) / mask.sum(axis=1, keepdims=True)).tolist()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        data = [{"index": index, "embedding": vector} for index, vector in enumerate(embed(texts))]
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"data": data, "model": MODEL}).encode())


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
