"""A message names a setting as the user would write it, and leaves the user's own text alone."""

import pytest

from spanreader import Reader, UserError
from spanreader.errors import naming_flags


@pytest.mark.parametrize("path", ["runs/a --notes", "--top_k=3", "a//b --nodistinct"])
def test_the_users_own_text_is_quoted_unchanged(path):
    with pytest.raises(UserError) as caught:
        Reader.load(path)
    assert str(caught.value).startswith(f"{path} holds no saved reader.")


@pytest.mark.parametrize(("in_command", "name"), [(False, "threads"), (True, "--threads")])
def test_a_setting_is_an_argument_in_python_and_a_flag_in_a_command(in_command, name):
    with naming_flags(in_command), pytest.raises(UserError, match=f"^{name} must be from 1"):
        Reader.load(threads=0)
