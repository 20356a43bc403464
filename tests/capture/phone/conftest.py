import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from unglass.capture.cameras.phone import PhoneCamera
from unglass.capture.session import Session
from unglass.core.words import Backing


@pytest.fixture
def camera(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with closing(PhoneCamera("127.0.0.1")) as camera:
        yield camera


@pytest.fixture
def session(camera, workspace):
    with Session("Lab", camera, workspace=workspace, backing=Backing.BLACK) as session:
        yield session


@pytest.fixture
def aside():
    """Start a call on another thread, and return its future."""
    with ThreadPoolExecutor() as pool:
        yield pool.submit
