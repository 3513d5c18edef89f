from jupyter_client.manager import run_kernel

CELL = """
import time, tagweave
from tagweave import progress
with progress.shown(), progress.task("Embedding", 4, "images") as advance:
    for _ in range(4):
        time.sleep(0.2)
        advance(1)
project = tagweave.Project()
project.fit()
project.export()
"""


def test_a_notebook_gets_one_bar_and_nothing_that_looks_like_an_error(fitted):
    messages = []
    with run_kernel() as kernel:
        reply = kernel.execute_interactive(CELL, output_hook=messages.append, timeout=120)
    assert reply["content"]["status"] == "ok"
    contents = [(message["msg_type"], message["content"]) for message in messages]
    bars = [(kind, content["data"].get("text/html")) for kind, content in contents if "display_data" in kind]
    assert bars[0][0] == "display_data"
    assert 'max="4"' in bars[0][1]
    assert {kind for kind, _ in bars[1:]} == {"update_display_data"}
    assert bars[-1][1] is None
    assert {content["name"] for kind, content in contents if kind == "stream"} == {"stdout"}
    assert "image,sha256,tags" in "".join(content["text"] for kind, content in contents if kind == "stream")
