"""The loader relies on two private names of cloudpickle's. If either moves, this fails."""

import types

import cloudpickle

from frozen import kit
from frozen.paths import CODE
from frozen.serving.loader import PrivatePackage


def restored(value, folder):
    state = folder / "state.bin"
    state.write_bytes(cloudpickle.dumps([value]))
    code = PrivatePackage(CODE)
    _, [found] = code.restore({}, state)
    return code, found


def test_a_pickled_module_is_the_exports_own_copy(tmp_path):
    code, module = restored(kit, tmp_path)
    assert isinstance(module, types.ModuleType) and module.__name__ == code.private("frozen.kit")


def test_a_pickled_function_imports_the_exports_own_copy(tmp_path):
    def name_of_the_kit():
        from frozen import kit

        return kit.__name__

    code, function = restored(name_of_the_kit, tmp_path)
    assert function() == code.private("frozen.kit")
