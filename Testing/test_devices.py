import os
import re
import subprocess
import sys
from shlex import split

import pytest
import torch
from innerear_training.benchmark import run as benchmark
from innerear_training.cli import main

import innerear
from innerear import analysis
from innerear.bundle.bundle import Bundle
from innerear.catalogue.landmarks import EAR, HEAD, from_named
from innerear.core.geometry import distances
from innerear.networks.devices import CPU, choose_device, on_cpu_if_full

GPU = torch.device("cuda")


@pytest.mark.parametrize("words", ["CUDA out of memory.", "CUDA error: out of memory", "CUBLAS_STATUS_ALLOC_FAILED"])
def test_a_full_gpu_hands_over_to_the_cpu_and_says_so(case, monkeypatch, caplog, words):
    def on(bundle, device):
        if device == GPU:
            raise RuntimeError(words)
        return bundle

    monkeypatch.setattr(analysis, "choose_device", lambda name: GPU)
    monkeypatch.setattr(Bundle, "on", on)
    result = innerear.extract_rois(case.scan, side="left")
    assert (result.device, result.ears["left"].status) == ("cpu", "located") and "Continuing on the CPU" in caplog.text


@pytest.mark.parametrize(("device", "words"), [(GPU, "another fault"), (CPU, "out of memory")])
def test_other_faults_are_not_tried_again(device, words):
    calls = []

    def fail(device):
        calls.append(device)
        raise RuntimeError(words)

    with pytest.raises(RuntimeError):
        on_cpu_if_full(fail, device)
    assert calls == [device]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_the_gpu_finds_the_cpus_landmarks(case):
    gpu, cpu = (innerear.analyze(case.scan, device=device) for device in ("cuda", "cpu"))
    assert gpu.device == "cuda"
    assert distances(*(from_named(HEAD, each.head.landmarks) for each in (gpu, cpu))).max() < 0.1
    assert distances(*(from_named(EAR, each.ears["right"].landmarks) for each in (gpu, cpu))).max() < 0.1


@pytest.mark.parametrize("instructions", ["AVX2", "AVX512_CORE"])
def test_training_keeps_to_float32_with_the_bfloat16_instructions_switched_off(instructions):
    code = "import torch, innerear_training.trainers.precision as p; assert not p.uses_bfloat16(torch.device('cpu'))"
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"ONEDNN_MAX_CPU_ISA": instructions}, check=True)


def test_the_benchmark_reports_each_stage_and_front(monkeypatch, capsys):
    monkeypatch.setitem(benchmark.BATCHES, "One ear", 1)
    monkeypatch.setattr(benchmark.fronts, "peak_gigabytes", lambda *_: 1)  # it repeats a command that is timed
    monkeypatch.setattr(benchmark.reference, "search_seconds", lambda _: 60)  # a single ear is not compared with it
    assert main(split("benchmark --scans ear --repeats 1 --no-trainers")) == 0
    rows = dict(line.split("|")[1:3] for line in capsys.readouterr().out.splitlines() if re.search(r", s +\|", line))
    assert len(rows) == 13 and all(float(seconds) >= 0 for seconds in rows.values())


@pytest.mark.parametrize(
    "words", ["no kernel image is available for execution", "device(s) is/are busy or unavailable"]
)
def test_a_gpu_that_is_too_old_or_busy_is_passed_over(monkeypatch, caplog, words):
    def ones(*shape, device):
        raise RuntimeError(f"CUDA error: {words}\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)
    assert choose_device("auto") == CPU and words in caplog.text
    with pytest.raises(innerear.InputError, match=r"GPU cannot be used \(CUDA error: [^\n]*\). Use --device cpu"):
        choose_device("cuda")


@pytest.mark.parametrize(
    "choice", ["torch.set_float32_matmul_precision('medium')", "b.fp32_precision = b.cudnn.rnn.fp32_precision = 'tf32'"]
)
def test_precision_is_full_whatever_the_host_chose_and_its_choice_comes_back(choice):
    code = f"""
import torch
from innerear.networks.devices import reproducible
b = torch.backends
{choice}
def precisions():
    return [each.fp32_precision for each in (b.cuda.matmul, b.cudnn.conv, b.mkldnn.matmul, b.mkldnn.conv)]
before = precisions()
with reproducible():
    assert precisions() == ["ieee"] * 4 != before and b.cudnn.deterministic
assert precisions() == before and not b.cudnn.deterministic
"""
    subprocess.run([sys.executable, "-c", code], check=True)
