import pytest

from tests.improve.support import Improver, by_hidden_rule


@pytest.fixture
def improver(tmp_path, tracking_uri, server, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server.answer = by_hidden_rule
    return Improver(tmp_path, tracking_uri, server)
