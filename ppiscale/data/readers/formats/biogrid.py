"""BioGRID's TAB 3.0, and TAB 2.0, which has fewer kinds of id."""

from ppiscale.data.readers.batch import Batch
from ppiscale.data.readers.formats.base import JOIN, Format
from ppiscale.data.readers.text import Text

_IDS = {
    "symbol": "official symbol",
    "entrez": "entrez gene",
    "uniprot": "swiss prot accessions",
    "systematic": "systematic name",
}


class Curated(Format):
    """A database of experiments in many organisms: roles `source taxon`, `target taxon` and `evidence`."""

    options = ("ids", "organism", "evidence")

    def taxon(self, cell: str) -> str:
        return cell

    def is_genetic(self, cell: str) -> bool:
        return cell.casefold() == "genetic"

    def narrow(self, batch: Batch) -> None:
        if self.settings.evidence != "all":
            genetic = batch["evidence"].each(self.is_genetic)
            if self.settings.evidence == "physical":
                batch.drop(genetic, "genetic interaction")
            else:
                batch.drop(~genetic, "physical interaction")

    def choose(self, batch: Batch, source: Text, target: Text) -> tuple[Text, Text]:
        taxa = [batch[f"{role} taxon"].map(self.taxon) for role in ("source", "target")]
        if self.settings.organism:
            for taxon in taxa:
                batch.drop(taxon.each(str(self.settings.organism).__ne__), "another organism")
        batch.drop(source.is_empty() | target.is_empty(), "a partner has no such id")
        if self.has_symbols():  # unique only within an organism
            source, target = (
                ids.combine(taxon, lambda name, taxon: f"{name}{JOIN}{taxon}")
                for ids, taxon in zip((source, target), taxa, strict=True)
            )
        return source, target

    def has_symbols(self) -> bool:
        return self.settings.ids == "symbol"


class BioGrid(Curated):
    name = "BioGRID"
    signature = ("official symbol interactor a", "official symbol interactor b", "experimental system type")

    def own_columns(self) -> dict[str, int | None]:
        table = self.table
        known = {ids: (f"{name} interactor a", f"{name} interactor b") for ids, name in _IDS.items()}
        source, target = self.by_ids({ids: names for ids, names in known.items() if names[0] in table.names})
        organism = "organism id interactor" if "organism id interactor a" in table.names else "organism interactor"
        return {
            "source": table.column(source),
            "target": table.column(target),
            "source taxon": table.column(f"{organism} a"),
            "target taxon": table.column(f"{organism} b"),
            "evidence": table.find("experimental system type"),
            "score": table.find("score"),
        }

    def ends(self, batch: Batch) -> tuple[Text, Text]:
        # A gene with several Swiss-Prot entries goes by the first.
        source, target = (
            ids.map(lambda cell: "" if cell == "-" else cell.split("|")[0]) for ids in super().ends(batch)
        )
        return source, target

    def has_symbols(self) -> bool:
        return self.settings.ids in (None, "symbol")
