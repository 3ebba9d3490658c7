"""The last three labs' solutions against the real GPT-2. The first run downloads it from Hugging Face."""

import os
import re
import runpy
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
from sandboxes import write_kit
from transformers import GPT2LMHeadModel

from blocklab.catalog import load_labs

LABS = load_labs()
ROOT = LABS["gpt"].folder.parents[1]
PROMPT = "The best way to learn how a machine works is"
GREEDY = f"{PROMPT} to understand how it works."
TEXTS = [
    "Alice was beginning to get very tired of sitting by her sister on the bank, and of having nothing to do: once or "
    "twice she had peeped into the book her sister was reading, but it had no pictures or conversations in it.",
    "def add(a, b):\n    return a + b  # 两数之和, naïvely: 1 + 1 = 2\n",
    "Hello",
]


def module(lab, name="solution.py"):
    return SimpleNamespace(**runpy.run_path(str(LABS[lab].folder / name)))


gpt, kv, script = module("gpt"), module("kv-cache"), module("gpt", "kit/run_gpt2.py")
count_parameters = module("parameter-count").count_parameters


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def real():
    folder = script.download()
    weights, heads, tokeniser = script.load(folder)
    return SimpleNamespace(
        folder=folder,
        weights=weights,
        heads=heads,
        encode=lambda text: torch.tensor([tokeniser.encode(text).ids]),
        oracle=GPT2LMHeadModel.from_pretrained(folder).eval(),
    )


@pytest.fixture
def kit(tmp_path):
    write_kit(LABS["gpt"], tmp_path)
    (tmp_path / "solution.py").write_text(LABS["gpt"].solution, "utf-8")
    return tmp_path


@pytest.fixture
def run(kit, monkeypatch):
    """Runs the kit's script in this process, which saves importing torch each time."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["run_gpt2.py", *map(str, arguments)])
        runpy.run_path(str(kit / "run_gpt2.py"), run_name="__main__")

    return run


@pytest.mark.parametrize("text", TEXTS, ids=["prose", "code", "one token"])
def test_logits_match_transformers(real, text):
    ids = real.encode(text)
    ours, theirs = gpt.gpt(ids, real.weights, real.heads), real.oracle(ids).logits
    print(f"{ids.shape[1]} tokens, largest difference {(ours - theirs).abs().max():.1e}")
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-3)


def test_logits_through_the_cache_match_transformers(real):
    ids, cache, pieces = real.encode(TEXTS[0]), None, []
    for piece in ids.tensor_split([20, 21, 30], dim=1):
        logits, cache = kv.cached_gpt(piece, real.weights, real.heads, cache)
        pieces.append(logits)
    ours, theirs = torch.cat(pieces, dim=1), real.oracle(ids).logits
    print(f"{ids.shape[1]} tokens in pieces, largest difference {(ours - theirs).abs().max():.1e}")
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-3)


def test_greedy_generation_with_the_cache_matches_token_for_token(real):
    ids = real.encode("Alice was beginning to get very tired of sitting by her sister")
    ours = kv.generate(lambda new, cache: kv.cached_gpt(new, real.weights, real.heads, cache), ids, 30)
    theirs = real.oracle.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=30, do_sample=False)
    assert ours.tolist() == theirs.tolist()


def test_the_kit_generates_the_text_that_the_task_promises(kit):
    command = [sys.executable, "run_gpt2.py", "--top-k", "1", "--tokens", "6"]
    done = subprocess.run(command, cwd=kit, capture_output=True, encoding="utf-8", env=os.environ | {"PYTHONUTF8": "1"})
    assert (done.returncode, done.stdout) == (0, f"{GREEDY}\n"), done.stderr
    assert all(GREEDY in LABS["gpt"].task(language) for language in ("en", "zh"))


def test_the_kit_samples_from_a_local_folder_without_the_hub(real, run, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    texts = []
    for seed in (1, 1, 2):
        run("Once upon a time", "--weights", real.folder, "--tokens", 3, "--seed", seed)
        texts.append(capsys.readouterr().out)
    assert texts[0] == texts[1] != texts[2]
    assert all(re.match(r"Once upon a time.+\w", text, re.DOTALL) for text in texts)


def test_the_kit_tells_a_right_cache_from_a_wrong_one(real, run, kit, capsys):
    lab, file = LABS["kv-cache"], kit / "cached.py"
    arguments = "--weights", real.folder, "--tokens", 3, "--cache", file
    file.write_text(lab.solution, "utf-8")
    run(*arguments)
    assert "Every token is the same" in capsys.readouterr().out
    file.write_text(lab.mistakes["is_causal_with_cache"].apply(lab.solution), "utf-8")
    with pytest.raises(SystemExit, match="The cache gave other tokens"):
        run(*arguments)


@pytest.mark.parametrize("package", ["huggingface_hub", "safetensors.torch", "tokenizers"])
def test_the_kit_says_what_to_install(run, monkeypatch, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(SystemExit, match=f"pip install .*{package.partition('.')[0]}"):
        run()


def test_the_kit_explains_a_folder_that_holds_no_model(run, kit):
    with pytest.raises(SystemExit, match=r"lacks.*model\.safetensors"):
        run("--weights", kit)
    for name in script.FILES:
        (kit / name).write_text("{}")
    with pytest.raises(SystemExit, match="does not hold a whole GPT-2"):
        run("--weights", kit)


def test_the_kit_names_an_unwritten_function(real, run, kit):
    (kit / "solution.py").write_text(LABS["gpt"].starter, "utf-8")
    with pytest.raises(SystemExit, match="Write generate first"):
        run("--weights", real.folder)


def test_the_stored_lens_figures_are_what_the_script_draws(real, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["logit_lens.py", "--weights", str(real.folder), "--into", str(tmp_path)])
    runpy.run_path(str(ROOT / "scripts/logit_lens.py"), run_name="__main__")
    for name in ("gpt-lens-guesses.svg", "gpt-lens-agreement.svg"):
        new, old = (re.split(r"(\d+)", (each / name).read_text("utf-8")) for each in (tmp_path, ROOT / "docs/figures"))
        assert new[::2] == old[::2]
        # On another processor, a percentage or a coordinate may round the other way.
        assert list(map(int, new[1::2])) == pytest.approx(list(map(int, old[1::2])), abs=2)


def test_each_count_matches_the_real_model(real):
    patterns = {
        "embedding": r"wte",
        "positions": r"wpe",
        "attention": r"attn\.c_\w+\.weight",
        "ffn": r"mlp\.c_\w+\.weight",
        "biases": r"\.c_\w+\.bias",
        "norms": r"\.ln_",
        "unembedding": r"lm_head",
        "total": r"",
    }
    sizes = {name: parameter.numel() for name, parameter in real.oracle.named_parameters()}
    counted = {key: sum(n for name, n in sizes.items() if re.search(found, name)) for key, found in patterns.items()}
    assert count_parameters(768, 12, 3072, 50257, 1024, True) == counted
    assert counted["total"] == 124_439_808


def test_gpt3_counts():
    tied, untied = (count_parameters(12288, 96, 49152, 50257, 2048, tie) for tie in (True, False))
    assert tied["attention"] == 57_982_058_496
    assert tied["ffn"] == 115_964_116_992
    assert tied["embedding"] == 617_558_016
    assert tied["positions"] + tied["biases"] + tied["norms"] == 40_525_824
    assert tied["total"] == 174_604_259_328
    assert untied["total"] == 175_221_817_344
    assert sum(untied[key] for key in ("attention", "ffn", "embedding", "unembedding")) == 175_181_291_520
