"""An import-linter contract: a module named _x is for its own package and those inside it."""

from grimp import ImportGraph
from importlinter import Contract, ContractCheck, output


def _owner(module: str) -> str:
    """The innermost package to which `module` is private, with a final dot; "" if it is public."""
    parts = module.split(".")
    private = [depth for depth, part in enumerate(parts) if part.startswith("_")]
    return "".join(f"{part}." for part in parts[: max(private, default=0)])


class PrivateModules(Contract):
    def check(self, graph: ImportGraph, verbose: bool) -> ContractCheck:
        breaches = sorted(
            f"{importer} imports {module}"
            for module in graph.modules
            for importer in graph.find_modules_that_directly_import(module)
            if not f"{importer}.".startswith(_owner(module))
        )
        return ContractCheck(kept=not breaches, metadata={"breaches": breaches})

    def render_broken_contract(self, check: ContractCheck) -> None:
        for breach in check.metadata["breaches"]:
            output.print_error(breach, bold=False)
