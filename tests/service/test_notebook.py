"""A lab's notebook, as the server hands it out, run in a real Jupyter kernel."""

import json
import os

import nbformat
import pytest
from bs4 import BeautifulSoup
from jupyter_client.manager import start_new_kernel
from learning import one_database, run


class Kernel:
    def __init__(self, client):
        self.client = client
        self.answers = []  # to what the cells ask
        self.everything = []  # that a saved notebook would hold

    def run(self, code):
        """What the cell shows in the end, as a page."""
        shown = [""]

        def hear(message):
            self.everything.append(message["content"])
            shown.append(message["content"].get("data", {}).get("text/html", shown[-1]))

        def answer(message):
            assert message["content"]["password"]
            self.client.input(self.answers.pop(0))

        reply = self.client.execute_interactive(code, output_hook=hear, stdin_hook=answer, timeout=120)
        assert reply["content"]["status"] == "ok", reply["content"]
        return BeautifulSoup(shown[-1], "html.parser")

    def value(self, expression):
        self.run(f"print(__import__('json').dumps({expression}), end='')")
        return json.loads(next(content["text"] for content in reversed(self.everything) if "text" in content))


@pytest.fixture
def kernel(home):
    manager, client = start_new_kernel(cwd=home, env=os.environ | {"IPYTHONDIR": str(home.parent / "ipython")})
    try:
        yield Kernel(client)
    finally:
        client.stop_channels()
        manager.shutdown_kernel()


@one_database
def test_from_the_download_to_a_submission(home, kernel, person, visitor, lab):
    client = person()
    token = client.headers["Authorization"].split()[1]
    notebook = nbformat.reads(visitor.get(f"/api/labs/{lab.id}/notebook?lang=zh").text, as_version=4)
    cells = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    *_, checked, _ = [kernel.run(cell) for cell in cells]
    assert f"得分：0/{lab.max_score}" in checked.text
    assert client.get(f"/api/labs/{lab.id}/submissions").json() == [], "running every cell used up an attempt"

    mistake, submit = lab.mistakes["stale_residual"], cells[-1].removeprefix("# ")
    kernel.run(mistake.apply(lab.solution) + "print('an experiment')")
    kernel.run("def root_mean_square(tensor):\n    print('<img src=x onerror=alert(1)>')")
    kernel.answers.append(token)
    shown = kernel.run(submit)
    assert mistake.zh in shown.text
    assert "<img src=x" in shown.text and not shown.find("img")
    assert "an experiment" not in shown.text

    # The same report from the server, from the notebook's own check, and from the terminal.
    report = kernel.value("lab.report")
    [stored] = client.get(f"/api/labs/{lab.id}/submissions").json()
    from_api = client.get(f"/api/submissions/{stored['id']}?lang=zh").json()
    assert {key: from_api[key] for key in report} == report
    kernel.run(f"lab.check(seed={report['seed']})")
    assert kernel.value("lab.report") == report
    (home / "mine.py").write_text(kernel.value("lab.source"))
    assert run("check", lab.id, "mine.py", "--json", "--lang", "zh", "--seed", report["seed"]).report == report

    kernel.run(lab.solution)
    assert f"得分：{lab.max_score}/{lab.max_score}" in kernel.run(submit).text
    assert token not in repr(kernel.everything)

    # The same notebook, saved and uploaded with its calls in it.
    notebook.cells[-1].source = submit
    notebook.cells.insert(-1, nbformat.v4.new_code_cell(lab.solution))
    uploaded = client.grade(lab.id, nbformat.writes(notebook), "lab.ipynb")
    assert (uploaded["score"], uploaded["message"]) == (lab.max_score, "")
