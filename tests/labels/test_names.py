import pytest

from tagweave.errors import InputError
from tagweave.labels.names import read_names


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (" dog, hot  dog ,,Dog,", {"dog": "dog", "hot dog": "hot dog"}),
        ("猫，犬", {"猫": "猫", "犬": "犬"}),
        ("dog = a pet dog,cat", {"dog": "a pet dog", "cat": "cat"}),
        ("dog=a dog, cat=a cat", {"dog": "a dog", "cat": "a cat"}),
        ('dog="a dog, running", cat', {"dog": "a dog, running", "cat": "cat"}),
        (["dog=a dog, running", "cat"], {"dog": "a dog, running", "cat": "cat"}),
        (",".join(f"n{i}" for i in range(2000)), {f"n{i}": f"n{i}" for i in range(2000)}),
    ],
    ids=range(7),
)
def test_names(value, expected):
    assert read_names(value) == expected


def test_a_file_has_one_name_a_line(tmp_path):
    (tmp_path / "names").write_text("# Pets\r\ndog=a dog, running\r\n\r\ncafé \r\n", encoding="utf-16")
    assert read_names(str(tmp_path / "names")) == {"dog": "a dog, running", "café": "café"}


def test_a_folder_does_not_hide_a_name(tmp_path, monkeypatch):
    (tmp_path / "dog").mkdir()
    monkeypatch.chdir(tmp_path)
    assert read_names("dog") == {"dog": "dog"}


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("no-such-names.txt", "No such file"),
        (" , ", "no label names"),
        ("=a dog", "has no label"),
        ("a|b", "separates labels"),
        ("dog=a dog, running", "is 'running' a label"),
    ],
)
def test_bad_names(value, message):
    with pytest.raises(InputError, match=message):
        read_names(value)
