"""Regenerates the instruction tables of one LLVM: `python -m tools.tables llc-22`."""

import argparse

from scheduler_core.target.table_format import encode_tables, shipped_file
from worker.llvm.program import find_program, identify
from worker.tables.generate import generate_tables


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llc", nargs="?", default="llc-22")
    host = identify(find_program(parser.parse_args().llc))
    tables = generate_tables(host)
    shipped_file(host.major).write_bytes(encode_tables(tables))
    print(f"{len(tables.models)} processors, {len(tables.opcodes)} groups of opcodes")


if __name__ == "__main__":
    main()
