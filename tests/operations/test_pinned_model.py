import huggingface_hub
import pytest

from learngate.projections import meaning


@pytest.mark.parametrize(
    ("name", "asked"),
    [
        (meaning.DEFAULT_MODEL, (meaning.DEFAULT_MODEL, "751bff37182d3f1213fa05d7196b954e230abad9")),
        ("team/model@v2", ("team/model", "v2")),
        ("team/model", ("team/model", None)),
    ],
)
def test_the_cache_and_the_hub_are_asked_for_one_revision(monkeypatch, name, asked):
    calls = []
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda n, _, revision: calls.append((n, revision)))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda n, f, revision: calls.append((n, revision)) or f)
    meaning._download(name, "tokenizer.json")
    assert calls == [asked, asked]
