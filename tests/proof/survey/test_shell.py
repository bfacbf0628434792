import shlex

from hypothesis import given
from hypothesis import strategies as st

from ship.proof.survey.shell import calls


def test_a_script_is_split_into_calls_with_their_folders():
    found = calls("(cd web && A=1 jest 'a; b' 2>&1) # no\nruff check \\\n . || true")
    assert [(c.words, c.cwd, c.env, c.forgiven) for c in found] == [
        (("jest", "'a; b'"), "web", ("A=1",), False),
        (("ruff", "check", "."), ".", (), True),
    ]


@given(st.lists(st.text("ab ;&|()<>#'\"", min_size=1), max_size=5))
def test_quoted_words_come_back_whole(words):
    [call] = calls(shlex.join(["tool", *words]))
    assert shlex.split(" ".join(call.words)) == ["tool", *words]


@given(st.text("a=$({})`'\" \n\\;&|#<"))
def test_any_text_gives_calls_that_have_a_program(text):
    assert all(call.words for call in calls(text))


def test_a_call_in_a_condition_or_a_here_document_is_told_apart():
    found = calls("if [ -d a ]; then b; fi\npython - <<END\nimport c\nEND\nd $(e) | f")
    assert [(c.program, c.nested) for c in found] == [
        ("b", True),
        ("python", False),
        ("e", True),
        ("d", True),
        ("f", True),
    ]


def test_long_and_deep_scripts_are_read():
    assert len(calls(" && ".join(["a"] * 5000))) == 5000
    assert calls("(" * 5000 + "a" + ")" * 5000) is not None and calls('"" a; / b') == []
