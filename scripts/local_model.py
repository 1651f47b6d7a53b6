"""A small real chat model under llama.cpp, for a first run with no API key."""

import json
from pathlib import Path
from typing import Any

from orchestrator.errors import SetupError
from scripts.process import Process, free_port
from scripts.servers import find, install_once, tools_dir

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
NAME = "SmolLM2-135M-Instruct"
CONTEXT_TOKENS = 8192


class LocalModel(Process):
    def __init__(self, log: Path, **options: Any) -> None:
        self.port = free_port()
        weights = install_once(tools_dir() / NAME, _download_and_convert) / "model.gguf"
        command = [str(find("llama-server")), "--model", str(weights), "--alias", NAME, "--no-webui"]
        command += ["--host", "127.0.0.1", "--port", str(self.port), "--ctx-size", str(CONTEXT_TOKENS)]
        # So small a model rambles or loops unless it is held to its likeliest words and cut short.
        command += ["--temp", "0", "--repeat-penalty", "1.1", "--n-predict", "400"]
        super().__init__("llama-server", command, log, ready=self._loaded, **options)

    @property
    def settings(self) -> dict[str, str]:
        """What the service needs in order to use this model."""
        return {
            "OPENAI_BASE_URL": f"http://127.0.0.1:{self.port}/v1",
            "AGENT_MODEL": NAME,
            "AGENT_TOOL_CALLING": "json",  # it makes no native tool calls
            "AGENT_WAKEUPS": "false",  # one choice fewer to get wrong
            "AGENT_MAX_STEPS": "6",
            "AGENT_CONTEXT_MESSAGES": "20",
            "AGENT_CONTEXT_CHARS": str(CONTEXT_TOKENS),  # leaves over half for instructions, tools and reply
        }

    def _loaded(self) -> bool:
        import httpx

        try:
            return httpx.get(f"http://127.0.0.1:{self.port}/health", trust_env=False).is_success
        except httpx.TransportError:
            return False


def _download_and_convert(folder: Path) -> None:
    """The hub has this model as safetensors only, and llama.cpp reads GGUF."""
    import gguf
    from huggingface_hub import hf_hub_download

    try:
        config, tokenizer, chat, weights = (
            Path(hf_hub_download(REPOSITORY, name))
            for name in ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
        )
    except Exception as error:  # the hub's errors and its HTTP client's share no base class
        raise SetupError(
            f"Could not download {REPOSITORY}: {error}\nSet OPENAI_API_KEY or OPENAI_BASE_URL to use another."
        ) from error

    shape = json.loads(config.read_bytes())
    writer = gguf.GGUFWriter(folder / "model.gguf", "llama")
    _add_shape(writer, shape)
    _add_tokenizer(writer, json.loads(tokenizer.read_bytes()), shape)
    writer.add_chat_template(json.loads(chat.read_bytes())["chat_template"])
    _add_weights(writer, weights, shape)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_shape(writer: Any, shape: dict[str, Any]) -> None:
    writer.add_name(NAME)
    writer.add_context_length(shape["max_position_embeddings"])
    writer.add_embedding_length(shape["hidden_size"])
    writer.add_block_count(shape["num_hidden_layers"])
    writer.add_feed_forward_length(shape["intermediate_size"])
    writer.add_head_count(shape["num_attention_heads"])
    writer.add_head_count_kv(shape["num_key_value_heads"])
    writer.add_rope_freq_base(shape["rope_theta"])
    writer.add_layer_norm_rms_eps(shape["rms_norm_eps"])


def _add_tokenizer(writer: Any, tokenizer: dict[str, Any], shape: dict[str, Any]) -> None:
    from gguf import TokenType

    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([TokenType.CONTROL if token in special else TokenType.NORMAL for token in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(shape["bos_token_id"])
    writer.add_eos_token_id(shape["eos_token_id"])
    writer.add_add_bos_token(False)


def _add_weights(writer: Any, weights: Path, shape: dict[str, Any]) -> None:
    import gguf
    import numpy
    import safetensors

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, shape["num_hidden_layers"])
    rotary_heads = {"q_proj": shape["num_attention_heads"], "k_proj": shape["num_key_value_heads"]}
    for name, tensor in safetensors.deserialize(weights.read_bytes()):  # type: ignore[no-untyped-call]
        # NumPy lacks bfloat16, which is the upper half of a float32.
        halves = numpy.frombuffer(tensor["data"], numpy.uint16).astype(numpy.uint32)
        values = (halves << 16).view(numpy.float32).reshape(tensor["shape"])
        if heads := rotary_heads.get(name.split(".")[-2]):
            # llama.cpp rotates adjacent rows of a head, where the hub's layout rotates its two halves.
            values = values.reshape(heads, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        # On conda-forge's portable build, 8-bit matrices write over twice as fast as 16-bit ones.
        kind = gguf.GGMLQuantizationType.Q8_0 if values.ndim == 2 else gguf.GGMLQuantizationType.F32
        stored_as = names.get_name(name, try_suffixes=(".weight",))
        writer.add_tensor(stored_as, gguf.quantize(values, kind), raw_dtype=kind)
