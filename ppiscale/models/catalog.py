"""Every model and backbone by name. Imported on demand, so that a baseline does not wait for torch."""

from collections.abc import Mapping
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from ppiscale.errors import InputError
from ppiscale.models.protocol import Model

if TYPE_CHECKING:
    from ppiscale.models.backbones.model import Backboned
    from ppiscale.models.backbones.protocol import Backbone

MODELS = {
    "auto": "ppiscale.models.auto.model:Auto",
    "cazi": "ppiscale.models.cazi.model:Cazi",
    "l3": "ppiscale.models.l3.model:L3",
    "degree": "ppiscale.models.baselines.degree:Degree",
    "sequence": "ppiscale.models.baselines.sequence:Sequence",
    "common-neighbors": "ppiscale.models.baselines.heuristics:CommonNeighbors",
    "jaccard": "ppiscale.models.baselines.heuristics:Jaccard",
    "adamic-adar": "ppiscale.models.baselines.heuristics:AdamicAdar",
    "preferential-attachment": "ppiscale.models.baselines.heuristics:PreferentialAttachment",
    "logistic": "ppiscale.models.baselines.logistic:Logistic",
    "random-forest": "ppiscale.models.baselines.trees:RandomForest",
    "hgb": "ppiscale.models.baselines.trees:BoostedTrees",
    "node2vec": "ppiscale.models.baselines.embeddings:Node2Vec",
    "gcn": "ppiscale.models.baselines.embeddings:Gcn",
    "xgboost": "ppiscale.models.baselines.boosted_codes:BoostedCodes",
    "floor": "ppiscale.models.baselines.floor:Floor",
}
BACKBONES = {
    "frozen": "ppiscale.models.backbones.plain:Frozen",
    "mlp": "ppiscale.models.backbones.plain:Mlp",
    "dppi-like": "ppiscale.models.backbones.sequences:DppiLike",
    "dnn-ppi": "ppiscale.models.backbones.sequences:DnnPpi",
    "pipr": "ppiscale.models.backbones.sequences:Pipr",
    "gnn-ppi": "ppiscale.models.backbones.gnn_ppi:GnnPpi",
    "semignn-ppi-like": "ppiscale.models.backbones.gnn_ppi:SemiGnnPpiLike",
    "high-ppi-like": "ppiscale.models.backbones.structures:HighPpiLike",
    "mape-ppi-like": "ppiscale.models.backbones.structures:MapePpiLike",
    "gearnet-like": "ppiscale.models.backbones.structures:GearNetLike",
    "sequence-gcn": "ppiscale.models.backbones.convolutions:Gcn",
    "graphsage": "ppiscale.models.backbones.convolutions:GraphSage",
    "graph-transformer": "ppiscale.models.backbones.convolutions:GraphTransformer",
    "r-gcn": "ppiscale.models.backbones.convolutions:Rgcn",
    "r-gat": "ppiscale.models.backbones.convolutions:Rgat",
    "dgi": "ppiscale.models.backbones.infomax:Dgi",
    "multiplexsage": "ppiscale.models.backbones.multiplex_sage:MultiplexSage",
    "dmgi": "ppiscale.models.backbones.infomax:Dmgi",
    "hdmi": "ppiscale.models.backbones.infomax:Hdmi",
}
ENTRY_POINTS = "ppiscale.backbones"
REGISTERED: dict[str, type[Backbone]] = {}


def register_backbone(name: str, backbone: type[Backbone]) -> None:
    """Offers a backbone under `name` in this process and in the workers that it starts."""
    if name in MODELS or name in BACKBONES:
        raise InputError(f"The name {name!r} is taken by a model of ppiscale's own. Choose another.")
    REGISTERED[name] = backbone


def model_class(name: str) -> type[Model]:
    return resolve_name(MODELS[name]) if name in MODELS else _backboned(name, "model", MODELS)


def backbone_model(name: str) -> type[Backboned]:
    """The model of a backbone with its ordinary head."""
    return _backboned(name, "backbone", {})


def _backboned(name: str, noun: str, others: Mapping[str, str]) -> type[Backboned]:
    # A name is only ever looked up: a stored model cannot have a module of its choice imported.
    if name in BACKBONES:
        backbone = resolve_name(BACKBONES[name])
    elif name in REGISTERED:
        backbone = REGISTERED[name]
    elif name in (installed := entry_points(group=ENTRY_POINTS)).names:
        backbone = installed[name].load()
    else:
        raise InputError(
            f"There is no {noun} {name!r}. Choose from: "
            f"{', '.join([*others, *BACKBONES, *REGISTERED, *sorted(installed.names)])}. "
            "If it is another package's backbone, install or register that."
        )
    from ppiscale.models.backbones.model import backboned

    return backboned(backbone)
