"""Runs every MLIR file under this folder. CTest supplies the parameters."""

import os
from pathlib import Path

import lit.formats

config.name = "abele"
config.suffixes = [".mlir"]
config.test_format = lit.formats.ShTest()
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = lit_config.params["output"]
config.environment["PATH"] = os.pathsep.join(
    [lit_config.params["abele_tools"], lit_config.params["llvm_tools"], config.environment["PATH"]]
)
