"""Downloads the Granite model and converts it: the hub has safetensors, and llama.cpp reads GGUF."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from orchestrator.errors import SetupError

REPOSITORY = "ibm-granite/granite-4.0-350m"
NAME = "granite-4.0-350m"
FILE = "model.gguf"


def download_and_convert(folder: Path) -> None:
    import gguf
    from huggingface_hub import hf_hub_download

    try:
        config, tokenizer, template, weights = (
            Path(hf_hub_download(REPOSITORY, name))
            for name in ("config.json", "tokenizer.json", "chat_template.jinja", "model.safetensors")
        )
    except Exception as error:  # the hub's errors and its HTTP client's share no base class
        raise SetupError(
            f"Could not download {REPOSITORY}: {error}\nSet OPENAI_API_KEY or OPENAI_BASE_URL to use another."
        ) from error

    shape = json.loads(config.read_bytes())
    writer = gguf.GGUFWriter(folder / FILE, "granite")
    _add_shape(writer, shape)
    _add_tokenizer(writer, json.loads(tokenizer.read_bytes()), shape)
    writer.add_chat_template(template.read_text(encoding="utf-8"))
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
    writer.add_feed_forward_length(shape["shared_intermediate_size"])
    writer.add_head_count(shape["num_attention_heads"])
    writer.add_head_count_kv(shape["num_key_value_heads"])
    writer.add_rope_freq_base(shape["rope_theta"])
    writer.add_layer_norm_rms_eps(shape["rms_norm_eps"])
    writer.add_attention_scale(shape["attention_multiplier"])
    writer.add_embedding_scale(shape["embedding_multiplier"])
    writer.add_residual_scale(shape["residual_multiplier"])
    writer.add_logit_scale(shape["logits_scaling"])


def _add_tokenizer(writer: Any, tokenizer: dict[str, Any], shape: dict[str, Any]) -> None:
    from gguf import TokenType

    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    # The server drops control tokens from a reply, and it must see <tool_call>, which is not special.
    added = {
        token["content"]: TokenType.CONTROL if token["special"] else TokenType.USER_DEFINED
        for token in tokenizer["added_tokens"]
    }
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("dbrx")
    writer.add_token_list(tokens)
    writer.add_token_types([added.get(token, TokenType.NORMAL) for token in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(shape["bos_token_id"])
    writer.add_eos_token_id(shape["eos_token_id"])
    writer.add_add_bos_token(False)


def _add_weights(writer: Any, weights: Path, shape: dict[str, Any]) -> None:
    import gguf

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GRANITE, shape["num_hidden_layers"])
    for name, values in _rearranged(weights, shape):
        # On conda-forge's portable build, 8-bit matrices write over twice as fast as 16-bit ones.
        kind = gguf.GGMLQuantizationType.Q8_0 if values.ndim == 2 else gguf.GGMLQuantizationType.F32
        stored_as = names.get_name(name, try_suffixes=(".weight",))
        writer.add_tensor(stored_as, gguf.quantize(values, kind), raw_dtype=kind)


def _rearranged(weights: Path, shape: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each tensor's name and values, laid out as llama.cpp expects."""
    import numpy
    import safetensors

    rotary_heads = {"q_proj": shape["num_attention_heads"], "k_proj": shape["num_key_value_heads"]}
    for name, tensor in safetensors.deserialize(weights.read_bytes()):  # type: ignore[no-untyped-call]
        # NumPy lacks bfloat16, which is the upper half of a float32.
        halves = numpy.frombuffer(tensor["data"], numpy.uint16).astype(numpy.uint32)
        values = (halves << 16).view(numpy.float32).reshape(tensor["shape"])
        if heads := rotary_heads.get(name.split(".")[-2]):
            # llama.cpp rotates adjacent rows of a head, where the hub's layout rotates its two halves.
            values = values.reshape(heads, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        if "shared_mlp.input_linear" in name:
            gate, up = numpy.split(values, 2)
            yield name.replace("shared_mlp.input_linear", "mlp.gate_proj"), gate
            yield name.replace("shared_mlp.input_linear", "mlp.up_proj"), up
        else:
            yield name.replace("shared_mlp.output_linear", "mlp.down_proj"), values
