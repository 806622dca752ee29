"""A pretend accelerator with real values, for testing device code without a GPU.

Its tensors wrap CPU tensors. It refuses what a real device refuses, and records each time the host would have to wait
for it. It cannot show real kernels, cuDNN, autocast or CUDA graphs. Importing it changes torch for the whole process,
and it uses private interfaces of the torch release in constraints.txt.
"""

import traceback
from contextlib import ExitStack, contextmanager
from unittest import mock

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes, return_and_correct_aliasing
from torch.utils.backend_registration import _DummyBackendModule, _setup_privateuseone_for_python_backend

aten = torch.ops.aten
waits = []  # the source line of each
_rules = {"float64": True}
_generator = torch.Generator()
_READS_VALUES = {aten._local_scalar_dense, aten.nonzero, aten.equal, aten.is_nonzero, aten.masked_select}
_INDEXES = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
_COPIES = {aten.copy_, aten._to_copy}


class _Backend(_DummyBackendModule):
    def manual_seed_all(self, seed):
        _generator.manual_seed(seed + 1)  # not the CPU's numbers

    def get_rng_state(self, device=None):
        return _generator.get_state()

    def set_rng_state(self, state, device=None):
        _generator.set_state(state)

    def synchronize(self, device=None):
        pass

    def get_amp_supported_dtype(self):
        return [torch.bfloat16]


_setup_privateuseone_for_python_backend("sim", _Backend())
DEVICE = torch.device("sim")


class SimulatedTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device="sim:0"
        )
        tensor.held = held
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return _run(operator, args, kwargs or {})

    def __repr__(self):
        return f"simulated {self.held!r}"

    def __deepcopy__(self, memo):
        copy = self.detach().clone()
        return torch.nn.Parameter(copy, self.requires_grad) if isinstance(self, torch.nn.Parameter) else copy

    def tolist(self):
        _record_wait()
        return self.held.tolist()

    @property
    def data(self):
        return self.detach()

    @data.setter
    def data(self, tensor):
        self.held = tensor.held


class _Factories(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return _run(operator, args, kwargs or {})


def _record_wait():
    ours = [frame for frame in traceback.extract_stack() if "/compgen/" in frame.filename]
    waits.append(f"{ours[-1].filename}:{ours[-1].lineno}" if ours else "outside compgen")


def _run(operator, args, kwargs):
    tensors = [leaf for leaf in pytree.tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    target = kwargs.get("device")
    reads_device = any(isinstance(tensor, SimulatedTensor) for tensor in tensors)
    writes_device = target.type == "sim" if target else reads_device
    if not (reads_device or writes_device):
        return operator(*args, **kwargs)
    _check(operator, args, kwargs, tensors, writes_device)

    held_args, held_kwargs = pytree.tree_map_only(SimulatedTensor, lambda tensor: tensor.held, (args, kwargs))
    if target:
        held_kwargs["device"] = torch.device("cpu")
    with _own_random_numbers(torch.Tag.nondeterministic_seeded in operator.tags):
        result = operator(*held_args, **held_kwargs)
    if not writes_device or result is None:
        return result
    if operator.overloadpacket is aten.copy_:
        return args[0]
    if not _rules["float64"] and torch.float64 in [getattr(leaf, "dtype", None) for leaf in pytree.tree_leaves(result)]:
        raise TypeError("Cannot convert a MPS Tensor to float64 dtype")
    result = pytree.tree_map_only(torch.Tensor, SimulatedTensor, result)
    return return_and_correct_aliasing(operator, args, kwargs, result) if reads_device else result


def _check(operator, args, kwargs, tensors, writes_device):
    kind = operator.overloadpacket
    on_cpu = [tensor for tensor in tensors if not isinstance(tensor, SimulatedTensor) and tensor.dim()]
    if kind in _COPIES:
        is_blocking = not (kwargs.get("non_blocking") or args[2:] == (True,))
        if is_blocking and (on_cpu or not writes_device):
            _record_wait()
    elif kind in _INDEXES:
        if not isinstance(args[0], SimulatedTensor):
            raise RuntimeError("indices should be either on cpu or on the same device as the indexed tensor")
        if on_cpu or any(index is not None and index.dtype == torch.bool for index in args[1]):
            _record_wait()
    elif on_cpu and not kwargs.get("device"):
        raise RuntimeError(f"Expected all tensors to be on the same device, in {operator}")
    elif kind in _READS_VALUES:
        _record_wait()
    if kwargs.get("generator") is not None:
        raise RuntimeError("Expected a 'sim' device type for generator but found 'cpu'")


@contextmanager
def _own_random_numbers(is_random):
    if not is_random:
        yield
        return
    state = torch.get_rng_state()
    torch.set_rng_state(_generator.get_state())
    try:
        yield
    finally:
        _generator.set_state(torch.get_rng_state())
        torch.set_rng_state(state)


def _empty_strided(size, stride, dtype=None, **_):
    with _disable_current_modes():
        return SimulatedTensor(torch.empty_strided(size, stride, dtype=dtype))


def _copy_from(source, destination, non_blocking=False):
    return _run(aten.copy_.default, (destination, source, non_blocking), {})


def _lstm_cell(from_input, from_hidden, cell, input_bias=None, hidden_bias=None):
    gates = from_input + from_hidden
    if input_bias is not None:
        gates = gates + input_bias + hidden_bias
    i, f, g, o = gates.chunk(4, dim=1)
    cell = f.sigmoid() * cell + i.sigmoid() * g.tanh()
    return o.sigmoid() * cell.tanh(), cell, gates


def _gru_cell(from_input, from_hidden, hidden, input_bias=None, hidden_bias=None):
    if input_bias is not None:
        from_input, from_hidden = from_input + input_bias, from_hidden + hidden_bias
    input_r, input_z, input_n = from_input.chunk(3, dim=1)
    hidden_r, hidden_z, hidden_n = from_hidden.chunk(3, dim=1)
    candidate = (input_n + (input_r + hidden_r).sigmoid() * hidden_n).tanh()
    return candidate + (input_z + hidden_z).sigmoid() * (hidden - candidate), candidate


_library = torch.library.Library("aten", "IMPL")
_library.impl("empty_strided", _empty_strided, "PrivateUse1")
_library.impl("_copy_from", _copy_from, "PrivateUse1")
_library.impl("_thnn_fused_lstm_cell", _lstm_cell, "AutogradPrivateUse1")
_library.impl("_thnn_fused_gru_cell", _gru_cell, "AutogradPrivateUse1")
_move_module = torch.nn.Module.to


def _move_keeping_ties(module, *args, **kwargs):
    """A real device keeps each parameter object, so that tied weights stay tied."""
    with mock.patch("torch.__future__._swap_module_params_on_conversion", True):
        return _move_module(module, *args, **kwargs)


@contextmanager
def simulating(rules):
    """Make `DEVICE` usable, with the rules of "cuda" or of "mps", which has no float64 and no foreach kernels."""
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(_rules, float64=rules == "cuda"))
        stack.enter_context(mock.patch("torch.nn.Module.to", _move_keeping_ties))
        if rules == "mps":
            stack.enter_context(mock.patch("torch.utils._foreach_utils._get_foreach_kernels_supported_devices", list))
        stack.enter_context(torch.autograd.set_multithreading_enabled(False))
        stack.enter_context(_Factories())
        waits.clear()
        yield DEVICE
