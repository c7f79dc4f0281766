"""Prints harness/kinds/llvm/grammar/intrinsics.txt from LLVM's own definitions.

    llvm-tblgen --dump-json -I INCLUDE INCLUDE/llvm/IR/Intrinsics.td | python ci/list-intrinsics.py

The table decides what the canonical form drops, so raise the version of the kind `llvm` with it.
"""

import json
import re
import sys
from collections import defaultdict
from typing import Any

# These come in thousands of variants, and compilers declare one only to call it.
LEFT_OUT = re.compile(r"amdgcn\.image|nvvm\.(tex|tld4|suld|sust|wmma|mma|tcgen05|cp\.async\.bulk)|vp\.")
OVERLOADS = {"Any": "any", "fAny": "anyfloat", "iAny": "anyint", "pAny": "anyptr", "vAny": "anyvector"}
PLAIN = {"bf16": "bfloat", "f16": "half", "f32": "float", "f64": "double"}
PLAIN |= {"MetadataVT": "metadata", "isVoid": "..."}
# As LLVM wrote them before 22.
OLDER = {
    "<- i64, anyptr": ["lifetime.end", "lifetime.start"],
    "<- metadata, metadata, metadata": ["dbg.addr"],
    "<-": ["nvvm.barrier0"],
}


def spelled(record: dict[str, Any]) -> str:
    """`?` stands for a type that the table has no word for."""
    value = record["VT"]["def"]
    match record["!superclasses"][-1]:
        case "LLVMAnyType" | "LLVMAnyPointerType":
            return OVERLOADS[value]
        case "LLVMMatchType":
            return f"same {record['Number']}"
        case "LLVMVectorElementType":
            return f"element {record['Number']}"
        case "LLVMScalarOrSameVectorWidth" if record["Sig"][-1] == 1:  # TableGen's code for i1.
            return f"mask {record['Number']}"
        case "LLVMQualPointerType":
            return f"ptr addrspace({record['Sig'][1]})" if record["Sig"][1:] else "ptr"
        case "LLVMType" if vector := re.fullmatch(r"v(\d+)(\w+)", value):
            return f"<{vector[1]} x {PLAIN.get(vector[2], vector[2])}>"
        case "LLVMType":
            return str(PLAIN.get(value, value))
    return "?"


def main() -> None:
    records = json.load(sys.stdin)
    names: dict[str, list[str]] = defaultdict(list, OLDER)
    for key in records["!instanceof"]["Intrinsic"]:
        record = records[key]
        name = record["LLVMName"].removeprefix("llvm.") or key.removeprefix("int_").replace("_", ".")
        sides = (record["RetTypes"], record["ParamTypes"])
        signature = " <- ".join(", ".join(spelled(records[each["def"]]) for each in side) for side in sides)
        if record["TargetPrefix"] in ("", "amdgcn", "nvvm") and not (
            LEFT_OUT.match(name) or "?" in signature
        ):
            names[signature.strip()].append(name)
    for signature in sorted(names):
        print(f"{signature}: {' '.join(sorted(names[signature]))}")


if __name__ == "__main__":
    main()
