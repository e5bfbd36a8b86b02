import pytest

from crawlstream.agents.parse.content import language
from crawlstream.agents.parse.content.language import detect_language

ENGLISH = "The kettle holds a litre of water and brings it to the boil in three minutes. "


@pytest.mark.parametrize(
    ("text", "declared", "code"),
    [
        ("Der Kessel bringt das Wasser in wenigen Minuten zum Kochen.", "en", "de"),
        ("Чайник вмещает литр воды и закипает за три минуты.", None, "ru"),
        ("Birika hubeba lita moja ya maji na huchemka kwa dakika tatu, na kila mtu anapenda chai", "en", "sw"),
        ("やかんは一リットルの水を三分で沸かします。", "ja-JP", "ja"),
        (ENGLISH, "fr", "en"),
        ("Olá", " pt_BR ", "pt"),
        ("12", "de, en", None),
        ("", None, None),
    ],
)
def test_the_text_counts_before_what_is_declared(text, declared, code):
    assert detect_language(text, declared) == code


@pytest.mark.parametrize("declared", ["en-GB", None])
def test_plain_english_needs_no_model(monkeypatch, declared):
    monkeypatch.delattr(language, "load_model")
    assert detect_language(ENGLISH * 10, declared) == "en"
