from tests.support.model import reply, shell, write
from tests.support.repo import Repo
from tests.support.work import module


def test_the_generator_and_then_the_user_hear_of_work_that_cannot_land(calc, model, ship, tmp_path):
    (inner := Repo(tmp_path / "inner")).commit({"a.txt": ""})
    calc.git("-c", "protocol.file.allow=always", "submodule", "add", str(inner.root), "vendor/a")
    calc.commit({".gitignore": "lib/\nout/\n__pycache__/\n"})
    files = "mkdir -p web/lib out; for f in web/lib/widget.js vendor/a/a.txt out/calc.js out/log"
    model.generator(
        write(module("one")),
        shell(f"{files}; do echo 1 >$f; done"),
        reply(),
        shell("mv web/lib/widget.js web/"),
        reply(),
    )
    done = ship("quick", "offer one")
    assert done.code == 0, done.text
    assert "submodule: vendor/a/a.txt, web/lib/widget.js. If" in model.requests[-1].raw
    assert "ignored or in a submodule: vendor/a/a.txt." in done.text
    assert "web/widget.js" in calc.git("ls-files")
