"""What becomes of a network's entities that have no sequence or vector."""

import logging

import numpy as np

from ppiscale.errors import InputError, some
from ppiscale.features.catalog import Catalog, Matches
from ppiscale.settings.embedding import EmbedSettings

log = logging.getLogger(__name__)


def check_missing(
    catalog: Catalog, matches: Matches, ids: np.ndarray, paired: np.ndarray, any_edge: bool, settings: EmbedSettings
) -> None:
    """Refuses too many, and warns of a few. Without them, `paired` (bool [ids]) keep a partner and `any_edge` stays."""
    if matches.ambiguity:
        log.warning("%s Until then they count as having no sequence.", matches.ambiguity)
    if not (missing := ids[~matches.found].tolist()):
        return
    share = len(missing) / len(ids)
    fact = (
        f"{len(missing):,} of {len(ids):,} entities ({share:.1%}) have no sequence or vector in "
        f"{' or '.join(each.file for each in catalog.files)}: {some(missing)}."
    )
    if share > settings.max_missing or not any_edge:
        allow = f" To go on without them, set embed.max_missing={np.ceil(share * 100) / 100:g}."
        raise InputError(f"{fact} {catalog.hint(missing)}{allow if any_edge else ''}")
    log.warning("%s They are left out, as are %d that had no other partner.", fact, (matches.found & ~paired).sum())
