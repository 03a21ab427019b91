"""Reads and checks all that an audit is given, before any model is fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from ppiscale.data.datasets import gene_sets, gene_sets_file, locate
from ppiscale.data.network import Network
from ppiscale.data.overlap import overlap
from ppiscale.data.readers import Source, read_network
from ppiscale.data.sequences_table import read_id_map
from ppiscale.data.splits import TEST, TRAIN, VAL
from ppiscale.errors import InputError
from ppiscale.evaluation.findings import EXAMPLES, Finding, overlap_findings, score_findings
from ppiscale.models.catalog import model_class
from ppiscale.settings.audit import AuditSettings
from ppiscale.workflows.arguments import several
from ppiscale.workflows.auditing.nodes import NodeTask, node_task
from ppiscale.workflows.auditing.study import Featured, Study, describe, protocol_study, without_layers

MAIN = "network"


@dataclass(frozen=True)
class Inputs:
    """The options of `audit` that name data, with data sets resolved to their files."""

    edges: Source
    val: Source | None
    test: Source | None
    scores: Source | None
    other: Source | None
    id_map: Source | None
    gene_sets: str | Path | None
    sequences: Sequence[Source]
    features: Sequence[Source]

    @property
    def is_split(self) -> bool:
        return self.val is not None or self.test is not None

    def located(self, needs_features: bool) -> Self:
        named = locate(self.edges, sequences=False)
        reads_sequences = needs_features or self.is_split or named.test is not None
        takes_the_sets = reads_sequences and not self.sequences and not self.features
        found = replace(
            self,
            edges=named.edges,
            val=self.val if self.is_split else named.val,
            test=self.test if self.is_split else named.test,
            other=None if self.other is None else locate(self.other, sequences=False).edges,
            gene_sets=self.gene_sets and gene_sets_file(self.gene_sets),
            sequences=locate(self.edges).sequences if takes_the_sets else self.sequences,
        )
        if found.scores is not None and not found.is_split:
            raise InputError("--scores are judged on the pairs of --test (or --val). Give that file too.")
        if found.id_map is not None and found.other is None and not found.gene_sets:
            raise InputError("--id-map serves --other and --gene-sets. For sequences, set embed.id_map.")
        return found

    def by_role(self) -> dict[str, list[Source]]:
        return {role: several(given) for role, given in vars(self).items()}


@dataclass
class Plan:
    studies: dict[str, Study] = field(default_factory=dict)
    nodes: NodeTask | None = None
    findings: list[Finding] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=lambda: dict.fromkeys(("read", "scores", "overlap")))


def make_plan(inputs: Inputs, settings: AuditSettings, needs_features: bool) -> Plan:
    plan = Plan()

    def featured(network: Network) -> Featured:
        if not needs_features:
            return Featured(without_layers(network), None)
        from ppiscale.features.lookup import network_features
        from ppiscale.features.proteins import Wanted

        reads = {model_class(name).reads(settings.training(name, 0)): name for name in settings.models}
        if "structures" in reads:
            raise InputError(f"`audit` takes no structures, which {reads['structures']} reads. Use `train` for it.")
        wanted = Wanted("residues" if "residues" in reads else "vectors")
        kept, vectors, missing = network_features(network, inputs.sequences, inputs.features, settings.embed, wanted)
        if missing:
            text = f"{len(missing):,} entities have no sequence, so all models go without their pairs."
            plan.findings.append(Finding("no-sequence", "note", text, len(missing), missing[:EXAMPLES]))
        return Featured(without_layers(kept), vectors)

    if inputs.is_split:
        from ppiscale.workflows.auditing.given import audit_given, given_study

        sources = {TRAIN: inputs.edges, VAL: inputs.val, TEST: inputs.test}
        present = {part: source for part, source in sources.items() if source is not None}
        given = audit_given(present, inputs.sequences, inputs.scores, settings)
        plan.findings += [*given.findings, *(score_findings(given.scores) if given.scores else ())]
        plan.facts |= {"read": given.parts, "scores": given.scores}
        data = featured(given.network)
        plan.studies[MAIN] = given_study(given, data, settings)
    else:
        network = read_network(inputs.edges, settings.read, settings.directed)
        plan.facts["read"] = {"network": describe(network)}
        data = featured(network)
        plan.studies[MAIN] = protocol_study(data, settings)
    plan.findings += plan.studies[MAIN].findings
    if not needs_features and (inputs.features or (inputs.sequences and not inputs.is_split)):
        text = "None of these models reads sequences or vectors. Add `auto` or `sequence` to --models."
        plan.findings.append(Finding("unused", "note", text))

    id_map = None if inputs.id_map is None else read_id_map(inputs.id_map)
    if inputs.other is not None:
        other = read_network(inputs.other, settings.other, settings.directed)
        plan.facts["read"]["other network"] = describe(other)
        _add_overlap(plan, data, featured(other), id_map, settings)
    if inputs.gene_sets:
        plan.nodes = node_task(data.network, gene_sets(inputs.gene_sets), id_map, settings.nodes)
    return plan


def _add_overlap(
    plan: Plan, first: Featured, other: Featured, id_map: list[list[str]] | None, settings: AuditSettings
) -> None:
    """The paper's ablation: each network again without the pairs that the other has."""
    shared = overlap(first.network, other.network, id_map)
    plan.facts["overlap"] = shared.counts
    plan.findings += overlap_findings(shared.counts)
    if len(doubtful := first.network.rows.pairs[shared.in_other & ~first.network.rows.interacts]):
        text = f"{len(doubtful):,} pairs with the label 0 are edges of the other network."
        examples = [" - ".join(pair) for pair in first.network.entities[doubtful[:EXAMPLES]]]
        plan.findings.append(Finding("negatives-are-edges", "warning", text, len(doubtful), examples))
    for name, data in {
        "network-without-other": first.only(~shared.in_other, "also in the other network"),
        "other": other,
        "other-without-network": other.only(~shared.in_first, "also in the first network"),
    }.items():
        try:
            plan.studies[name] = protocol_study(data, settings)
        except InputError as refusal:  # what is left of a network may be little; the counts still stand
            plan.findings.append(Finding("contract", "note", f"The study `{name}` is left out. {refusal}"))
