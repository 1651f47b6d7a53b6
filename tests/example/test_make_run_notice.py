import pytest

from scripts.run import local_model_notice


@pytest.mark.parametrize("name", ["AGENT_MODEL", "AGENT_MODEL_FACTORY", "OPENAI_API_KEY", "OPENAI_BASE_URL"])
def test_no_local_model_starts_if_another_is_chosen(name):
    assert local_model_notice({"PATH", name}) is None


def test_a_key_without_a_model_is_told_what_to_add():
    assert "To use that key" not in local_model_notice({"PATH"})
    assert "To use that key, add AGENT_MODEL=google:NAME" in local_model_notice({"GEMINI_API_KEY"})
