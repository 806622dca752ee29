"""Choosing a device, and the process-wide state of torch that a run depends on."""

import os
import platform
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from generator.common.errors import DataWarning, InputError, suggest

M = TypeVar("M", bound=nn.Module)


def choose_device(name: str) -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        # Never MPS, which is untried, and would trade a worker on each core for a single one.
        return torch.device("cuda" if available["cuda"] and _runs_a_kernel() else "cpu")
    if name not in available:
        raise InputError(f"unknown device {name!r}. {suggest(name, ['auto', *available])}")
    if not available[name]:
        raise InputError(f"device {name!r} is not available to this PyTorch on this machine; use --device cpu")
    return torch.device(name)


def _runs_a_kernel() -> bool:
    """A card that is too old for this build of PyTorch still counts as available."""
    try:
        torch.ones(1, device="cuda").add(1).item()
    except RuntimeError as error:
        reason = str(error).splitlines()[0]
        warnings.warn(f"this PyTorch cannot run on the GPU ({reason}), so the CPU is used", DataWarning, stacklevel=3)
        return False
    return True


@contextmanager
def controlled_torch(device: torch.device, threads: int = 1) -> Iterator[None]:
    """A fixed number of threads and full fp32, so results do not depend on the core count or on --jobs.

    The caller's threads, floating-point mode and random state come back afterwards.
    """
    threads_before = torch.get_num_threads()
    random = random_state(device)
    flushed = sys.float_info.min / 2 == 0
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # sharp attention is full of subnormal numbers, which some processors are slow on
    try:
        with allowing_tf32(False):  # cuDNN's LSTM would round to TF32 unasked
            yield
    finally:
        torch.set_num_threads(threads_before)
        torch.set_flush_denormal(flushed)
        set_random_state(random, device)


@contextmanager
def allowing_tf32(allowed: bool) -> Iterator[None]:
    """PyTorch 2.9 added a second set of switches, and refuses to read the first when the two disagree."""
    paths = ("cuda.matmul", "cudnn.conv", "cudnn.rnn", "mkldnn.matmul", "mkldnn.conv", "mkldnn.rnn")
    switches = attrgetter(*paths)(torch.backends) if hasattr(torch.backends, "fp32_precision") else ()
    before = [switch.fp32_precision for switch in switches]
    matmul = "highest"
    cudnn = True
    with suppress(RuntimeError):
        matmul = torch.get_float32_matmul_precision()
    with suppress(RuntimeError):
        cudnn = torch.backends.cudnn.allow_tf32

    def set_all(matmul: str, cudnn: bool, precisions: list[str]) -> None:
        torch.set_float32_matmul_precision(matmul)
        torch.backends.cudnn.allow_tf32 = cudnn
        for switch, precision in zip(switches, precisions, strict=True):
            switch.fp32_precision = precision

    set_all("high" if allowed else "highest", allowed, ["tf32" if allowed else "ieee"] * len(switches))
    try:
        yield
    finally:
        set_all(matmul, cudnn, before)


def random_state(device: torch.device) -> dict[str, Tensor]:
    state = {"cpu": torch.get_rng_state()}
    if device.type != "cpu":
        state[device.type] = torch.get_device_module(device).get_rng_state()
    return state


def set_random_state(state: dict[str, Tensor], device: torch.device) -> None:
    torch.set_rng_state(state["cpu"])
    if device.type != "cpu" and device.type in state:
        torch.get_device_module(device).set_rng_state(state[device.type])


def move_to(model: M, device: torch.device) -> M:
    """As `model.to(device)`, but raises InputError if the device is full or would compute the model wrongly."""
    lstms = [module for module in model.modules() if isinstance(module, nn.LSTM)]
    if device.type == "mps" and any(lstm.dropout and lstm.num_layers > 1 for lstm in lstms):
        raise InputError("on MPS, PyTorch gets the dropout between an LSTM's layers wrong; use --device cpu")
    try:
        return model.to(device)
    except RuntimeError as error:
        reason = "is out of memory" if is_out_of_memory(error) else f"failed ({str(error).splitlines()[0]})"
        raise InputError(f"the device {device.type} {reason}; free it, lower --jobs, or use --device cpu") from error


def is_out_of_memory(error: BaseException) -> bool:
    """The CPU's allocator, MPS and CUDA's own start-up each raise a plain RuntimeError."""
    phrases = ("out of memory", "allocate memory")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(phrase in str(error) for phrase in phrases)


def describe_hardware(device: torch.device) -> dict[str, Any]:
    hardware = {"device": device.type, "cpu": processor_name(), "cores": os.cpu_count(), "system": platform.platform()}
    if device.type == "cuda":
        hardware["gpu"] = torch.cuda.get_device_name(device)
    return hardware


def processor_name() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def device_of(model: torch.nn.Module) -> torch.device:
    """Return where the model's weights are, or the CPU if it has none."""
    return next(model.parameters(), torch.empty(0)).device
