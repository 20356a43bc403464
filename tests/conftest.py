import os

import pytest
from hypothesis import settings

# Before `datasets` is imported: tests reach no server.
os.environ |= {"HF_HUB_OFFLINE": "1", "HF_DATASETS_DISABLE_PROGRESS_BARS": "1"}
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture
def workspace(tmp_path):
    from unglass.dataset.workspace import Workspace

    return Workspace(tmp_path / "data")


@pytest.fixture
def load(tmp_path):
    """`datasets.load_dataset`, with a cache of the test's own."""
    from datasets import load_dataset

    return lambda path, *args: load_dataset(str(path), *args, cache_dir=str(tmp_path / "hf"))
