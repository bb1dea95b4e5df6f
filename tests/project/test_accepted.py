import pytest
from hypothesis import given
from hypothesis import strategies as st

from warpwatch.errors import UsageError
from warpwatch.project.accepted import Acceptance, accepted_path, add_acceptance, read_accepted


@given(st.text().map(lambda text: f"a{text}z"))
def test_any_reason_survives(tmp_path_factory, reason):
    path = tmp_path_factory.mktemp("accepted") / "file.toml"
    entry = Acceptance(commit="abcdef1", reason=reason, cells=("cuda/*",), bench=r"Dense\(")
    assert add_acceptance(path, entry)
    assert not add_acceptance(path, entry)
    assert read_accepted(path) == (entry,)


def test_a_file_edited_on_windows_keeps_its_comments(tmp_path):
    path = tmp_path / "file.toml"
    path.write_text('# see the design review\r\n[[accepted]]\r\ncommit = "ABCDEF1"\r\nreason = "x"', encoding="utf-16")
    add_acceptance(path, Acceptance(commit="1234567", reason="y"))
    assert "# see the design review" in path.read_text()
    assert [entry.names("abcdef1234") for entry in read_accepted(path)] == [True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[accepted]\n", "not valid TOML.*line 1"),
        ('[[accepted]]\ncommit = "a"\nreason = " "', "reason"),
        ('[[accepted]]\ncommit = "a"\nreason = "b"\nbnech = "c"', "Did you mean 'bench'"),
        ('[[accepted]]\ncommit = "a"\nreason = "b"\nbench = "("', "not a regular expression"),
    ],
)
def test_a_bad_file_is_explained_and_left_alone(tmp_path, text, message):
    path = tmp_path / "file.toml"
    path.write_text(text)
    with pytest.raises(UsageError, match=message):
        add_acceptance(path, Acceptance(commit="1234567", reason="y"))
    assert path.read_text() == text


def test_the_file_lies_beside_the_project_file(tmp_path):
    (tmp_path / "sub").mkdir()
    assert accepted_path(tmp_path / "sub") == tmp_path / "sub/warpwatch-accepted.toml"
    (tmp_path / "asv.conf.json").write_text("{}")
    assert accepted_path(tmp_path / "sub") == tmp_path / "warpwatch-accepted.toml"
