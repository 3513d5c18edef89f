import socket

import pytest

from tagweave.cli import run


@pytest.mark.parametrize("missing", [True, False])
def test_a_missing_workspace_or_a_busy_port_gets_one_message(copy_workspace, tmp_path, capsys, missing):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        workspace, port = (tmp_path / "none", 0) if missing else (copy_workspace(), taken.getsockname()[1])
        assert run(["review", "-w", str(workspace), "--port", str(port)]) == 2
    assert ("no workspace" if missing else "Choose another --port") in capsys.readouterr().err
