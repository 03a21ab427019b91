"""Public data sets by name, such as `shs27k` or `string:human:12.0`."""

import hashlib
import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ppiscale.data.downloads import Shelf
from ppiscale.data.streams import open_bytes, open_text
from ppiscale.errors import InputError, some
from ppiscale.files import sha256

if TYPE_CHECKING:
    from ppiscale.data.readers import Source

SITES = {
    "biogrid": "https://downloads.thebiogrid.org/Download/BioGRID/Release-Archive",
    "chembl": "https://ftp.ebi.ac.uk/pub/databases/chembl/ChEMBLdb/releases",
    "dgidb": "https://dgidb.org/data",
    "enrichr": "https://maayanlab.cloud/Enrichr",
    "figshare": "https://api.figshare.com/v2/articles",
    "github": "https://raw.githubusercontent.com",
    "string": "https://stringdb-downloads.org/download",
    "trrust": "https://www.grnpedia.org/trrust/data",
    "uniprot": "https://rest.uniprot.org/uniprotkb",
    "zenodo": "https://zenodo.org/api/records",
}
# SHA-256, by file name. Figshare and Zenodo publish their own.
CHECKSUMS = {
    "4932.protein.physical.links.v12.0.txt.gz": "5993baacdd7cdc116dcc7e4e0542a440e1d38fffe980e6ce3fdd2387f58ab2f9",
    "protein.actions.SHS27k.STRING.txt": "6c79932d6489bed3c794fcde68a42ce603bc14e22c3cf549115685cd4fd6076a",
    "protein.SHS27k.sequences.dictionary.tsv": "2fe6201a91c8f64f872ae954f497232ec500bd3209a1647a2f0b471bc19a530d",
    "protein.actions.tsv": "063928f96c94876a3295d01556144d43794ae94bbac3d374bc3e35d94b9a24a7",
    "protein.dictionary.tsv": "2d4cf209cae4af61836d99b82cff104de2e4e1fcd49046eedd80f42678b22848",
    "trrust_rawdata.human.tsv": "9b909319ccc8e36588b5a1bd3640e0dfba03936c6fc154cc4304d742bec11bed",
    "trrust_rawdata.mouse.tsv": "4847c960c7c2ce0173b056184137b1cc71e8d61d1b1edc825247504ad882dd55",
}
_TAXA = {"human": 9606, "mouse": 10090, "rat": 10116, "zebrafish": 7955, "fly": 7227, "worm": 6239, "arabidopsis": 3702}
_BIOGRID_RELEASE = "4.4.203"
_DGIDB_RELEASE = "2022-Feb"  # Version 4 names its drugs by ChEMBL id, which leads to their SMILES.
_CHEMBL = "chembl_35"
_GENE_SETS = {"go-bp": "Biological_Process", "go-mf": "Molecular_Function", "go-cc": "Cellular_Component"}


@dataclass(frozen=True)
class Dataset:
    """Local files. Only a named set brings more than `edges`."""

    edges: Source  # a file, a folder of edge lists, or the frame that was given
    sequences: tuple[Path, ...] = ()
    val: Path | None = None
    test: Path | None = None


def locate(source: Source, sequences: bool = True) -> Dataset:
    """The files of a named set, downloaded if need be. A path or a frame is passed through.

    With `sequences=False` only the edges are fetched.
    """
    if not isinstance(source, str) or _is_path(source):
        return Dataset(source)
    name, *details = source.strip().lower().rstrip(":").split(":")
    if name in _GENE_SETS:
        raise InputError(f"{source} is a collection of gene sets, not a network.")
    if name not in _SETS:
        if re.fullmatch(r"[\w-]+(:[\w.]+)*", source):
            raise InputError(f"There is no file or data set {source!r}. The data sets are {some(_SETS, len(_SETS))}.")
        return Dataset(source)
    find, *takes = _SETS[name]
    if len(details) > len(takes) or not all(re.fullmatch(r"\w[\w.-]*", detail) for detail in details):
        raise InputError(f"Write the data set {source!r} as {':'.join([name, *takes])}.")
    return find(sequences, *details)


def _is_path(text: str) -> bool:
    """A folder may share a set's name: as the output of `train shs27k --out shs27k` does, or the user's own layers."""
    path = Path(text)
    if text.lower() not in _SETS or not path.is_dir():
        return path.exists()
    if any(path.iterdir()) and not any(path.glob("*.json")):
        raise InputError(f"{text!r} is a folder and a data set. Write ./{text} for the folder or {text}: for the set.")
    return False


def gene_sets_file(source: str | Path = "go-bp") -> Path:
    """A GMT file: the user's own, or one of Enrichr's 2021 Gene Ontology libraries (`go-bp`, `go-mf`, `go-cc`)."""
    if Path(source).is_file():
        return Path(source)
    if (name := str(source).lower()) not in _GENE_SETS:
        raise InputError(f"There is no file {source}. Give a GMT file, or one of {some(_GENE_SETS)}.")
    library = f"GO_{_GENE_SETS[name]}_2021"
    return Shelf("human").file(f"{library}.gmt", f"{SITES['enrichr']}/geneSetLibrary?mode=text&libraryName={library}")


def gene_sets(source: str | Path = "go-bp") -> dict[str, list[str]]:
    """Each set's name to its genes, from `gene_sets_file`."""
    sets: dict[str, list[str]] = {}
    with open_text(path := gene_sets_file(source)) as lines:
        for number, line in enumerate(lines, 1):
            name, *rest = (cell.strip() for cell in line.split("\t"))
            if name and len(rest) < 2:
                raise InputError(f"{path}, line {number}: give a name, a description and the genes, separated by tabs.")
            if name:
                sets[name] = list(dict.fromkeys([*sets.get(name, ()), *filter(None, rest[1:])]))
    return sets


def _file(shelf: str, folder_url: str, name: str) -> Path:
    return Shelf(shelf).file(name, f"{folder_url}/{name}", CHECKSUMS.get(name))


def _taxon(organism: str, yeast: int) -> int:
    """Databases file baker's yeast under the species or under a strain."""
    taxa = _TAXA | {"yeast": yeast}
    if not organism.isdecimal() and organism not in taxa:
        raise InputError(f"Give the organism {organism!r} by its NCBI taxon, or as one of {some(taxa, len(taxa))}.")
    return taxa.get(organism) or int(organism)


def _proteome(taxon: int, wanted: bool) -> tuple[Path, ...]:
    """Swiss-Prot, whose headers have the gene symbols."""
    if not wanted:
        return ()
    url = f"{SITES['uniprot']}/stream?query=organism_id:{taxon}+AND+reviewed:true&format=fasta&compressed=true"
    human = Shelf("human").at_hand("proteome.fasta") if taxon == _TAXA["human"] else None
    return (human or Shelf("uniprot").file(f"{taxon}.fasta.gz", url),)


def _string(links: str, sequences: bool, organism: str = "human", release: str = "12.0") -> Dataset:
    taxon, release = _taxon(organism, yeast=4932), release.removeprefix("v")
    version = f"v{release}" if "." in release else f"v{release}.0"

    def file(kind: str, ending: str) -> Path:
        stem = f"protein.{kind}.{version}"
        return _file("string", f"{SITES['string']}/{stem}", f"{taxon}.{stem}.{ending}")

    return Dataset(file(links, "txt.gz"), (file("sequences", "fa.gz"),) if sequences else ())


def _biogrid(sequences: bool, organism: str = "human", release: str = _BIOGRID_RELEASE) -> Dataset:
    taxon, shelf = _taxon(organism, yeast=559292), Shelf("biogrid")

    def cut(path: Path) -> None:
        everything = _file("biogrid", f"{SITES['biogrid']}/BIOGRID-{release}", f"BIOGRID-ALL-{release}.tab3.zip")
        with open_bytes(everything) as lines:
            header, both = next(lines), [str(taxon).encode()] * 2
            rows = [line for line in lines if line.split(b"\t", 17)[15:17] == both]
        if not rows:
            raise InputError(f"BioGRID {release} has no pairs within taxon {taxon}. It may go by a strain's taxon.")
        with path.open("wb") as file:
            file.writelines([header, *rows])

    ready = shelf.at_hand("human_physical.tsv") if (taxon, release) == (_TAXA["human"], _BIOGRID_RELEASE) else None
    return Dataset(ready or shelf.made(f"{taxon}-{release}.tab3.txt", cut), _proteome(taxon, sequences))


def _shs27k(sequences: bool) -> Dataset:
    file = partial(
        _file, "shs27k", f"{SITES['github']}/lvguofeng/GNN_PPI/cd1843ebec574577aacdd65b38e3a49c545f3541/data"
    )
    edges = file("protein.actions.SHS27k.STRING.txt")
    return Dataset(edges, (file("protein.SHS27k.sequences.dictionary.tsv"),) if sequences else ())


def _shs148k(sequences: bool) -> Dataset:
    shelf = Shelf("shs148k")

    def file(usual: str, deposited: str) -> Path:
        return shelf.at_hand(usual, loose=True) or shelf.deposited(deposited, f"{SITES['zenodo']}/15694560")

    edges = file("protein.actions.SHS148k.STRING.txt", "SHS148k.actions.txt")
    return Dataset(edges, (file("protein.SHS148k.sequences.dictionary.tsv", "SHS148k.seqs.tsv"),) if sequences else ())


def _yeast(sequences: bool) -> Dataset:
    folder = f"{SITES['github']}/muhaochen/seq_ppi/e34ad7f6e91ba1f75f34ff547017f16b2cfeadd5/yeast/preprocessed"
    edges = _file("yeast", folder, "protein.actions.tsv")
    return Dataset(edges, (_file("yeast", folder, "protein.dictionary.tsv"),) if sequences else ())


def _bernett(sequences: bool) -> Dataset:
    shelf = Shelf("bernett")
    deposited = partial(shelf.deposited, record=f"{SITES['figshare']}/21591618/versions/3")

    def label(block: str, path: Path) -> None:
        rows = ["source\ttarget\tlabel"]
        for kind, answer in (("pos", "1"), ("neg", "0")):
            with open_text(deposited(f"{block}_{kind}_rr.txt")) as lines:
                rows += ["\t".join([*line.split(), answer]) for line in lines if line.strip()]
        path.write_text("\n".join(rows) + "\n", encoding="utf-8")

    def proteins() -> Path:
        if changed := shelf.at_hand("changed.fasta"):
            files = [changed, *_proteome(_TAXA["human"], True)]
            stamp = hashlib.sha256("".join(map(sha256, files)).encode()).hexdigest()[:16]
            return shelf.made(f"sequences-{stamp}.fasta", partial(_merge_fasta, files))
        return deposited("human_swissprot_oneliner.fasta")

    train, val, test = (
        shelf.at_hand(name) or shelf.made(name, partial(label, block))
        for name, block in (("train.tsv", "Intra1"), ("val.tsv", "Intra0"), ("test.tsv", "Intra2"))
    )
    return Dataset(train, (proteins(),) if sequences else (), val, test)


def _merge_fasta(files: list[Path], path: Path) -> None:
    """By UniProt accession; the first file that has one wins."""
    records: dict[str, str] = {}
    for file in files:
        with open_text(file) as text:
            for record in f"\n{text.read()}".split("\n>")[1:]:
                header, _, residues = record.partition("\n")
                records.setdefault(re.sub(r"^(sp|tr)\||[|\s].*", "", header), residues.strip())
    path.write_text("".join(f">{name}\n{residues}\n" for name, residues in records.items()), encoding="utf-8")


def _trrust(sequences: bool, organism: str = "human") -> Dataset:
    if organism not in ("human", "mouse"):
        raise InputError("TRRUST covers two organisms: write trrust:human or trrust:mouse.")
    edges = _file("trrust", SITES["trrust"], f"trrust_rawdata.{organism}.tsv")
    return Dataset(edges, _proteome(_TAXA[organism], sequences))


def _pinnacle(sequences: bool) -> Dataset:
    shelf = Shelf("pinnacle")

    def unpack(folder: Path) -> None:
        folder.mkdir()
        with zipfile.ZipFile(shelf.deposited("networks.zip", f"{SITES['figshare']}/22708126")) as archive:
            for member in archive.namelist():
                if found := re.search(r"(?:^|/)ppi_edgelists/(\w[^/\\]*\.txt)$", member):
                    (folder / found[1]).write_bytes(archive.read(member))

    ready = shelf.at_hand("edges.tsv", "ppi_edgelists", "networks/ppi_edgelists")
    return Dataset(ready or shelf.made("ppi_edgelists", unpack), _proteome(_TAXA["human"], sequences))


def _dgidb(sequences: bool, release: str | None = None) -> Dataset:
    shelf = Shelf("dgidb")
    ready = None if release else shelf.at_hand("interactions*.tsv")
    release = (release or _DGIDB_RELEASE).title()
    edges = ready or shelf.file(f"dgidb-{release}.tsv", f"{SITES['dgidb']}/{release}/interactions.tsv")
    if not sequences:
        return Dataset(edges)

    def cut(path: Path) -> None:
        """DGIdb has no structures, and ChEMBL has millions."""
        with open_bytes(edges) as content:
            wanted = set(re.findall(rb"CHEMBL\d+", content.read()))
        with open_bytes(_file("chembl", f"{SITES['chembl']}/{_CHEMBL}", f"{_CHEMBL}_chemreps.txt.gz")) as lines:
            rows = (line.split(b"\t", 2)[:2] for line in lines)
            path.write_bytes(b"id\tsmiles\n" + b"".join(b"\t".join(row) + b"\n" for row in rows if row[0] in wanted))

    drugs = shelf.at_hand("*.smi") or shelf.made(f"{_CHEMBL}-{sha256(edges)[:16]}.tsv", cut)
    return Dataset(edges, (drugs, *_proteome(_TAXA["human"], True)))


# Each set's finder, and what may follow its name.
_SETS: dict[str, tuple[Callable[..., Dataset], *tuple[str, ...]]] = {
    "shs27k": (_shs27k,),
    "shs148k": (_shs148k,),
    "yeast": (_yeast,),
    "bernett": (_bernett,),
    "trrust": (_trrust, "ORGANISM"),
    "pinnacle": (_pinnacle,),
    "dgidb": (_dgidb, "RELEASE"),
    "biogrid": (_biogrid, "ORGANISM", "RELEASE"),
    "string": (partial(_string, "links"), "ORGANISM", "RELEASE"),
    "string-physical": (partial(_string, "physical.links"), "ORGANISM", "RELEASE"),
    "string-detailed": (partial(_string, "links.detailed"), "ORGANISM", "RELEASE"),
}
