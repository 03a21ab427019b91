"""From files to shards. This process streams the input and holds a few numbers for each entity; tasks do the rest."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ppiscale.data.readers import Source
from ppiscale.data.readers.assemble import Assembly
from ppiscale.data.readers.edges import EdgeStream
from ppiscale.data.splits import PARTS, check_layers_trained
from ppiscale.errors import InputError, some
from ppiscale.features.missing import check_missing
from ppiscale.features.structure_spectrum import BANDS, ENTITIES_PER_AXIS
from ppiscale.settings.shards import FOLDS, ShardCommandSettings
from ppiscale.settings.training import task_for
from ppiscale.shards import edge_tasks, vector_tasks
from ppiscale.shards.dataset import Description, common_file
from ppiscale.shards.edge_tasks import Chunks
from ppiscale.shards.folder import Folder, Stamp
from ppiscale.shards.plan import Each, Plan
from ppiscale.shards.tokens import tokenize

log = logging.getLogger(__name__)

ROWS_PER_SHARD, LEAST_SHARDS = 25_000_000, 4
MOST_BUCKETS = 2**16 - 1
MANY_ENTITIES, NARROW_TOKENS = 100_000, 32


class _Survey(NamedTuple):
    """What is known once the input has been read."""

    chunks: Chunks
    rows: int
    aside: list[int]  # the sizes of the chunks of rows set aside
    kept: np.ndarray  # bool [ids]: those that become entities
    met: np.ndarray  # the final tags of the rows between them
    ids: np.ndarray  # str objects [entities]
    kinds: np.ndarray  # int8 [entities]
    placement: vector_tasks.Placement
    without_vector: int


def prepare(
    edges: Source,
    features: Sequence[Source],
    folder: Folder,
    scratch: Folder,
    settings: ShardCommandSettings,
    each: Each,
    run: Mapping[str, Any],
    check_layer_names: Callable[[Sequence[str]], None],
) -> Description:
    """Writes all files but the description. `run` has its `command`, `inputs`, `settings` and `versions`."""
    stream = EdgeStream(edges, settings.read, settings.directed)
    assembly = Assembly(stream.name)
    with _stage("Read"):
        survey = _survey(stream, assembly, features, scratch, settings, each)
    layers, members = survey.chunks.sets.members(survey.met)
    task = task_for(settings.task, layers)
    if task != "link":
        check_layer_names(layers)
    plan = _plan(folder, settings, survey, members.shape[1], stream.found.directed)
    colours = plan.rng(4).integers(plan.buckets, size=len(survey.kept), dtype=np.uint16)

    with _stage("Split"):
        list(each(partial(edge_tasks.deal, plan, survey.chunks, colours), survey.chunks.count))
        entity = np.append(np.where(survey.kept, survey.kept.cumsum() - 1, -1), -1).astype(np.int32)
        entity = entity[assembly.aside_rank(survey.chunks.rank)]
        list(each(partial(edge_tasks.deal_aside, plan, entity, colours[survey.kept]), len(survey.aside)))
        scratch.remove("read")
        dropped, connected, layer_edges = Counter[str](), np.zeros(plan.entities, bool), np.zeros((2, 1), int)
        for settled in each(partial(edge_tasks.settle, plan, survey.chunks, survey.kept, survey.met), plan.buckets):
            dropped, connected = dropped + settled.dropped, connected | settled.connected
            layer_edges = layer_edges + settled.layer_edges
        scratch.remove("dealt")
    assembly.count(dropped)
    for warning in stream.warnings(assembly, survey.ids):
        log.warning(warning)
    for reason, count in sorted(assembly.dropped.items()):
        log.info("Left out: %s rows (%s).", f"{count:,}", reason)
    if task != "link":
        _check_layers(np.array(layers, object), layer_edges[0], layer_edges[1], settings.holdout.min_layer_pairs)

    with _stage("Drew negatives"):
        own_negatives = task != "type" and bool((survey.met & 1).any())  # an odd tag is that of a row labelled 0
        draws = task != "type" and not own_negatives
        files, counts, negatives = dict[str, Stamp](), Counter[str](), Counter[str]()
        split = partial(edge_tasks.split, plan, survey.kinds, connected, colours[survey.kept], draws, len(survey.aside))
        for written in each(split, plan.buckets):
            files, counts, negatives = files | written.files, counts + written.edges, negatives + written.negatives
        scratch.remove("settled", "aside")
    _check_parts(counts, negatives if task != "type" else None, settings.split)

    with _stage("Stored the graph"):
        degree = np.empty(plan.entities, np.int32)
        for shard, (written_files, own) in enumerate(each(partial(edge_tasks.build, plan), plan.shards)):
            files, degree[shard :: plan.shards] = files | written_files, own
        scratch.remove("entries")
        for table, arrays in {"ids": {"id": survey.ids}, "entities": {"kind": survey.kinds, "degree": degree}}.items():
            files[common_file(table)] = folder.write(common_file(table), [arrays])
    with _stage("Stored the vectors"):
        pieces, sample = survey.placement.deal(plan, connected)
        for written_files in each(partial(vector_tasks.build, plan, pieces, survey.placement.width), plan.shards):
            files |= written_files
        scratch.remove("vectors")
    with _stage("Tokenized"):
        width = settings.shard.token_width or (NARROW_TOKENS if plan.entities > MANY_ENTITIES else BANDS[-1])
        width = int(np.clip(connected.sum() // ENTITIES_PER_AXIS, 1, width))
        files |= tokenize(plan, width, each)

    return Description(
        **{name: getattr(plan, name) for name in ("entities", "directed", "shards", "buckets", "folds")},
        **{name: run[name] for name in ("command", "inputs", "settings", "versions")},
        layers=layers,
        spaces=survey.placement.spaces,
        task=task,
        split=settings.split,
        seed=settings.seed,
        edges={part: counts[part] for part in PARTS},
        negatives={part: negatives[part] for part in PARTS},
        own_negatives=own_negatives,
        dropped=dict(sorted(assembly.dropped.items())),
        without_vector=survey.without_vector,
        token_width=width,
        files=dict(sorted((files | sample).items())),
    )


@contextmanager
def _stage(done: str) -> Iterator[None]:
    began = time.perf_counter()
    yield
    log.info("%s in %.1f s.", done, time.perf_counter() - began)


def _survey(
    stream: EdgeStream,
    assembly: Assembly,
    features: Sequence[Source],
    scratch: Folder,
    settings: ShardCommandSettings,
    each: Each,
) -> _Survey:
    catalog = vector_tasks.catalog_of(features, settings.embed.id_map)
    sizes, aside = _spill(stream, assembly, scratch, settings.shard.rows_at_once)
    names, _, rank, sets = assembly.finish()
    chunks = Chunks(scratch, len(sizes), rank, sets)
    has_role, met = _census(chunks, np.ones(len(names), bool), each)
    if not len(met):
        assembly.count(Counter({"self-loop": sum(sizes)}))
        raise assembly.nothing_left()
    kinds = assembly.kinds(names, has_role) if stream.found.two_kinds else None

    used = has_role[0] | has_role[1]
    matches = catalog.match(names[used].tolist())
    kept, layers = used.copy(), sets.members(met)[0]
    if not matches.found.all():
        kept[used] = matches.found
        has_role, met = _census(chunks, kept, each)
        kept = has_role[0] | has_role[1]
        check_missing(catalog, matches, names[used], kept[used], bool((met & 1 == 0).any()), settings.embed)
        if emptied := sorted(set(layers) - set(sets.members(met)[0])):
            log.warning("No pair with sequences is left in %s: left out as layers.", some(emptied))
    placement = vector_tasks.Placement(features, catalog, matches, kept[used])
    kinds = placement.kinds if kinds is None else kinds[kept]
    return _Survey(chunks, sum(sizes), aside, kept, met, names[kept], kinds, placement, int((~matches.found).sum()))


def _spill(stream: EdgeStream, assembly: Assembly, scratch: Folder, rows_at_once: int) -> tuple[list[int], list[int]]:
    """Writes the rows as numbers, in chunks, and gives their sizes. Those set aside have chunks of their own."""
    sizes, aside = list[int](), list[int]()

    def write_aside() -> None:
        ends = assembly.aside.drain()
        scratch.put(f"read/aside/{len(aside)}", [{"ends": ends}])
        aside.append(len(ends))

    def write() -> None:
        ends, tags = assembly.drain()
        scratch.put(f"read/{len(sizes)}", [{"ends": ends, "tag": tags}])
        sizes.append(len(tags))

    for edges in stream:
        assembly.add(edges)
        if assembly.rows >= max(rows_at_once, 2 * assembly.ids):  # each chunk hashes all known ids again
            write()
        if assembly.aside.rows >= max(rows_at_once, 2 * len(assembly.aside)):
            write_aside()
    if assembly.rows:
        write()
    if assembly.aside.rows:
        write_aside()
    return sizes, aside


def _census(chunks: Chunks, wanted: np.ndarray, each: Each) -> tuple[np.ndarray, np.ndarray]:
    has_role, met = np.zeros((2, len(wanted)), bool), np.empty(0, np.int64)
    for own_roles, own_tags in each(partial(edge_tasks.census, chunks, wanted), chunks.count):
        has_role, met = has_role | own_roles, np.union1d(met, own_tags)
    return has_role, met


def _plan(folder: Folder, settings: ShardCommandSettings, survey: _Survey, columns: int, directed: bool) -> Plan:
    entities, rows = len(survey.ids), survey.rows + sum(survey.aside) // 4  # those set aside take less room
    # Zero-shot leaves no validation pair within the graph, so the teacher sets a second fold aside.
    folds = FOLDS if entities <= MANY_ENTITIES else 1 + (settings.split == "zero-shot")
    return Plan(
        folder=folder,
        scratch=survey.chunks.scratch,
        settings=settings,
        entities=entities,
        columns=columns,
        directed=directed,
        buckets=min(-(-rows // settings.shard.rows_at_once), MOST_BUCKETS),
        shards=min(settings.shards or max(-(-survey.rows // ROWS_PER_SHARD), LEAST_SHARDS), entities),
        folds=settings.shard.folds or folds,
    )


def _check_layers(layers: np.ndarray, edges: np.ndarray, training: np.ndarray, least: int) -> None:
    if len(rare := layers[edges < least]):
        raise InputError(
            f"Too rare to split, with fewer than {least} pairs: the layers {some(rare)}. "
            "Remove their rows, lower holdout.min_layer_pairs, or use --task link."
        )
    check_layers_trained(layers.tolist(), training)


def _check_parts(edges: Counter[str], negatives: Counter[str] | None, split: str) -> None:
    for part, least in zip(PARTS, (FOLDS, 1, 1), strict=True):
        if edges[part] < least:
            raise InputError(
                f"The {split} split leaves {edges[part]} interacting pairs for the {part} part, which needs {least}. "
                f"The network has {edges.total():,}: bring more, or split otherwise."
            )
        if negatives is not None and not negatives[part]:
            raise InputError(
                f"None of the pairs labelled 0 fell in the {part} part. "
                "Bring more of them, or remove them all so that negatives are drawn."
            )
