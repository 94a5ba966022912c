"""Each test runs in a folder of its own, which has the small models' configs."""

import pytest

from small_clips import write_configs


@pytest.fixture(autouse=True)
def _with_configs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_configs()
